"""What `explain()` says first: how the calls went, what a replay saves, and what to change."""

import linecache
from collections import Counter
from collections.abc import Mapping, Sequence

from function_cache.inspection import CacheInfo, Explanation, Remarked, Row, shorten
from tracing.engine.compile.passes import drop_dead, merge_common, optimised
from tracing.engine.compile.reductions.fusion import fuse_reductions
from tracing.engine.compile.reductions.steps import Statistics
from tracing.engine.compile.shortcuts.step import Shortcut
from tracing.engine.compile.sites import may_warn
from tracing.engine.errors import Reason
from tracing.engine.graph.nodes import Graph
from tracing.engine.ruleset import RuleSet

# A cause is worth a change once it is behind one call in so many.
_NOTABLE = 20
# Any function needs a few recordings, for its first numbers and its branches.
_USUAL_TRACES = 8
# So many guards take about as long as a merged summary saves.
_CHEAP_GUARDS = 8


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _outcome(name: str, info: CacheInfo) -> str:
    calls = info.hits + info.traces + info.plain_calls
    if not calls:
        return f"{name} has not been called yet."
    return (
        f"{name}: {info.hits:,} of {_counted(calls, 'call')} replayed, {info.traces:,} recorded, "
        f"{info.plain_calls:,} run plain (as if not decorated)."
    )


def _savings(graph: Graph, rules: RuleSet) -> list[str]:
    """List what the passes take out of a path."""
    final = optimised(graph, rules)
    # The only quiet effects that a pass replaces are those which write summaries.
    before, after = (
        Counter(id(node.target) for node in each.of("effect") if not may_warn(node))
        for each in (graph, final)
    )
    summaries, events = (before - after).total(), (after - before).total()
    dropped = len(graph.nodes) - len(merge_common(drop_dead(graph)).nodes)
    batches = [node.width for node in final.nodes if type(node.target) is Statistics]
    savings = []
    if summaries > events > 0:
        savings.append(f"merges {summaries:,} summaries into {_counted(events, 'write')}")
    if dropped:
        savings.append(f"drops {_counted(dropped, 'unused or repeated step')}")
    if sum(batches) > len(batches):
        savings.append(f"takes {sum(batches):,} reductions in {_counted(len(batches), 'call')}")
    if shortcuts := sum(type(node.target) is Shortcut for node in final.nodes):
        savings.append(f"takes {_counted(shortcuts, 'shortcut')} on small arrays")
    return savings


def _best_change(explanation: Explanation, worst: Reason | None, count: int) -> str:
    """Say what would get more calls replayed, if anything notable would."""
    info = explanation.info
    calls = info.hits + info.traces + info.plain_calls
    if worst and count * _NOTABLE >= calls and count >= info.traces - _USUAL_TRACES:
        return f"at {worst.site}, {worst.remedy}"
    if info.traces > _USUAL_TRACES and info.traces * _NOTABLE >= calls and explanation.traces:
        where = Counter(row.where for row in explanation.traces).most_common(1)[0][0]
        if where:
            return f"at {where}, a value keeps taking new paths; work it out in the caller"
        return "keep the arguments' types the same from call to call; the table shows what changed"
    if info.hits < info.traces:
        return "more calls, since only replays pay back a recording"
    return ""


def _paragraph(row: Row, reason: Reason) -> list[str]:
    source = linecache.getline(reason.site.file, reason.site.line).strip()
    return [
        f"{_counted(row.count, 'call')} ran plain. Cause: {row.cause}.",
        f"  at {row.where}" + (f": {shorten(source, 100)}" if source else ""),
        f"  Remedy: {reason.remedy}.",
    ]


def with_verdict(
    explanation: Explanation,
    graphs: Sequence[Graph],
    reasons: Mapping[tuple[str, str], Reason],
    rules: RuleSet,
) -> Explanation:
    """Put a verdict before the tables. `reasons` has each plain row's, by its cause and place."""
    rows = [row for row in explanation.plain if (row.cause, row.where) in reasons]
    plain = [(row, reasons[row.cause, row.where]) for row in rows]
    plain.sort(key=lambda pair: -pair[0].count)
    lines = [_outcome(explanation.name, explanation.info)]
    worst, count = (plain[0][1], plain[0][0].count) if plain else (None, 0)
    change = _best_change(explanation, worst, count)
    if replayable := [graph for graph in graphs if not graph.refusal]:
        # Of equals, the last is for the widest type, which later calls take.
        longest = max(reversed(replayable), key=lambda g: (len(g.of("effect")), len(g.nodes)))
        savings = _savings(longest, rules)
        saved = ", ".join(savings) or "finds nothing to merge or drop"
        lines.append(f"A replay of the longest path {saved}.")
        remarks = [text for remark in rules.remarks if (text := remark(replayable, rules))]
        lines += remarks
        if remarks and fuse_reductions not in rules.rewrites:
            change = change or "decorate with @tracing.function(fuse=True)"
        if not savings or len(longest.of("guard")) > _CHEAP_GUARDS * len(longest.of("effect")):
            change = change or "time it without the decorator, which may be as fast"
        change = change or "nothing that these counts show"
    if change:
        lines.append(f"What would help most: {change}.")
    return Remarked.of(explanation, [lines, *(_paragraph(*pair) for pair in plain)], rows)
