"""Tells each call of a logger where it is made, which the logger would have to find out."""

import functools

from tracing.engine.graph.frames import relay_at
from tracing.engine.graph.nodes import Graph
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.catalog import row_of
from tracing.frameworks.python.records import LEVELS, logging_from


def shorten_logging(graph: Graph, rules: RuleSet) -> Graph:
    """Give the calls of a logger's levels their file, line and function."""
    for node in graph.of("effect"):
        if getattr(node.target, "__module__", "") != "logging" or node.kwargs or not node.args[1:]:
            continue
        if (site := node.site) and (row := row_of(node.target)) and row.path in LEVELS:
            as_written = functools.partial(relay_at(site), node.target)
            place = site.file, site.line, site.function
            node.target = logging_from(LEVELS[row.path], *place, as_written)
    return graph
