"""What one cache entry does with a call: replay a path, record a new one, or run plain."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

from function_cache.dispatch.entry import Entry
from tracing.engine.compile.python import RAISED
from tracing.engine.errors import RAISES, Reason, Site
from tracing.engine.graph.describe import subject_of
from tracing.engine.graph.nodes import Graph
from tracing.engine.record.session import Recording
from tracing.engine.ruleset import RuleSet
from tracing.engine.run.first_try import FirstTry
from tracing.engine.run.paths import Fork, Miss, Path, report
from tracing.engine.run.policy import OFTEN, Policy

Values = tuple[Any, ...]


class Owner(Protocol):
    """What an entry needs of its function. `Runner` describes each part."""

    start: Site
    rules: RuleSet
    policy: Policy

    def record(self, entry: Entry, values: Values) -> Recording: ...
    def inheritance(self, entry: Entry) -> Graph | None: ...
    def note_trace(self, entry: Entry, cause: str, where: str) -> None: ...
    def note_cost(self, entry: Entry, steps: int, paths: int, cause: str) -> None: ...
    def permit(self, reason: Reason) -> None: ...
    def plain(self, reason: Reason, entry: Entry | None, own: bool) -> Callable[..., Any]: ...


class Traces:
    """The paths of one entry."""

    def __init__(self, owner: Owner, entry: Entry) -> None:
        self._owner = owner
        self._entry = entry
        self._root = Fork(None)
        self._recorders: list[object] = []
        self.paths: list[Path] = []
        # Calls of the entry that were recorded or ran plain.
        self._not_replayed = 0
        self._caught = 0
        self._first_try = FirstTry(entry)

    @property
    def hits(self) -> int:
        """How many calls were replayed."""
        return max(0, self._entry.calls - self._not_replayed)

    def start(self, *values: Any) -> Any:
        """Be the entry's target until its first path is compiled."""
        if not self.paths:
            if stopped := self._owner.policy.stopped:
                return self._plain(stopped, *values)
            graph = self._owner.inheritance(self._entry)
            if graph is None or type(result := self._inherit(graph, values)) is Miss:
                return self._record(values, self._entry.cause)
            return result
        self._first_try.prefer(replay := self.paths[0].compiled())
        return replay(*values)

    def _inherit(self, graph: Graph, values: Values) -> Any:
        """Replay a narrower entry's graph. If it fits, it is this entry's first trace."""
        path, result = Path(graph, self._owner.rules, self._missed, None), None
        replay = path.compiled()
        try:
            result = replay(*values, report)
        finally:  # What an effect raises shows that it fits.
            if type(result) is not Miss:
                if path.join(self._root):
                    self.paths.append(path)
                self._note_trace(graph, self._entry.cause)
        return result

    def _note_trace(self, graph: Graph, cause: str, where: str = "") -> None:
        if graph.refusal is None:
            self._not_replayed += 1
            self._owner.note_trace(self._entry, cause, where)
        self._owner.note_cost(self._entry, len(graph.nodes), len(self.paths), cause)

    def _missed(self, path: Path, guard: int, seen: Any, *values: Any) -> Any:
        detours = path.detours
        if seen is None and guard in detours:
            result = (replay := detours[guard])(*values, report)
            if type(result) is not Miss:
                self._first_try.note(replay)
                return result
        miss = Miss(guard, seen)
        while miss.guard != RAISED:
            fork, failed = path.forks[miss.guard : miss.guard + 2]
            for other in fork.candidates(miss, failed):
                result = (replay := other.compiled())(*values, report)
                if type(result) is not Miss:
                    detours[guard] = replay
                    self._first_try.note(replay)
                    return result
                if result.guard > miss.guard or result.guard == RAISED:
                    path, miss = other, result
                    break
            else:
                node = path.guards[miss.guard]
                if reason := self._owner.policy.objection(node, fork, miss.seen, len(self.paths)):
                    return self._plain(reason, *values)
                where = str(node.site or self._owner.start)
                return self._record(values, f"a new outcome of {subject_of(node)}", where, fork)
        # The plain call raises the same, with the user's own traceback.
        reason = Reason("an exception during the replay", self._owner.start, RAISES)
        return self._plain(reason, *values, own=False)

    def _record(self, values: Values, cause: str, where: str = "", fork: Fork | None = None) -> Any:
        owner = self._owner
        # Not a lock, which a signal handler's exception could leave taken.
        me, recording = object(), None
        try:
            self._recorders.append(me)
            if self._recorders[0] is me:
                recording = owner.record(self._entry, values)
                if not recording.raised:
                    self._add(recording, fork)
        finally:
            self._recorders.remove(me)
        if recording is None:
            remedy = "none is needed, since this ends with that recording"
            reason = Reason("another thread that was recording the same call", owner.start, remedy)
            return self._plain(reason, *values, own=False)
        self._note_trace(recording.graph, cause, where)
        if (refusal := recording.graph.refusal) is None:
            return recording.commit()
        result = self._plain(refusal, *values, own=not recording.raised)
        self._caught += recording.caught
        # An exception that the function catches may be a rare one, which should cost no path.
        if recording.raised and (not recording.caught or self._caught >= OFTEN):
            # The plain call did not raise, so it was the placeholders that were not accepted.
            self._add(recording, fork)
        return result

    def _add(self, recording: Recording, fork: Fork | None = None) -> tuple[Path, bool]:
        refusal = recording.graph.refusal
        plain = functools.partial(self._plain, refusal) if refusal else None
        path = Path(recording.graph, self._owner.rules, self._missed, plain)
        if is_new := path.join(self._root):
            self.paths.append(path)
        else:
            path = path.forks[-1].path or path
        # On other terms, a path has other guards from the start. A miss here must still find it.
        if fork and fork not in path.forks:
            fork.others.setdefault(path, Fork(path))
        return path, is_new

    def rehearse(self, values: Values) -> Path:
        """Record the path that these values take, without making the call."""
        recording = self._owner.record(self._entry, values)
        refusal = recording.graph.refusal
        if refusal and recording.raised:
            return Path(recording.graph, self._owner.rules, self._missed, None)
        if refusal:
            self._owner.permit(refusal)
        path, new = self._add(recording)
        if new and not refusal:
            self._owner.note_trace(self._entry, "get_concrete_function", "")
        return path

    def _plain(self, reason: Reason, *values: Any, own: bool = True) -> Any:
        self._not_replayed += 1
        return self._owner.plain(reason, self._entry, own)(*values)
