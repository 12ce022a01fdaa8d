"""Tells each call of a logger where it is made, which the logger would have to find out."""

from tracing.engine.graph.frames import moved
from tracing.engine.graph.nodes import Graph
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.catalog import row_of
from tracing.frameworks.python.records import LEVELS, logging_from


def shorten_logging(graph: Graph, rules: RuleSet) -> Graph:
    """Give the calls of a logger's levels their file, line and function."""
    for node in graph.of("effect"):
        has_message = len(node.args) > 1
        if getattr(node.target, "__module__", "") != "logging" or node.kwargs or not has_message:
            continue
        if (site := node.site) and (row := row_of(node.target)) and row.path in LEVELS:
            log = logging_from(node.target, LEVELS[row.path], site.file, site.line, site.function)
            # Its own frame stands for the user's line, which a handler's error report names.
            log.__code__ = moved(log.__code__, site, {})
            node.target, node.site = log, None
    return graph
