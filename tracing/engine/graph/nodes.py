"""One path through a function, as a straight list of real calls."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

from tracing.engine.errors import Reason, Site

Op = Literal["input", "call", "guard", "effect"]
# The name of a node that turns a float or an array into text.
MEASUREMENT = "measurement"


@dataclass(eq=False, slots=True)
class Seen:
    """What an array, a number or a dtype was at the recording. A replay may meet something else."""

    cls: type
    # An array's library, and for a NumPy number too. A Python number's dtype is its class's name.
    library: str = ""
    dtype: str = ""
    device: str = ""
    tracks_gradient: bool = False
    # Whether it is small enough to be kept, as an option of a call may be.
    is_setting: bool = False
    value: Any = None


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One step. Each argument is an earlier node or a constant.

    An `input` is a parameter. A `call` is pure. A `guard` ends the replay unless its target
    returns true. An `effect` changes the world, and runs only once every guard has passed.
    """

    op: Op
    target: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    site: Site | None = None
    # Factories of the `with` blocks that the step runs in, such as `torch.no_grad`.
    modes: tuple[Callable[[], Any], ...] = ()
    # For display: the name scope.
    scope: str = ""
    # Never merged with an equal call: a clock reading, or a copy that is about to be changed.
    unique: bool = False
    # The user threw its result away at once, so it is there for the error that it may raise.
    is_check: bool = False
    # For a dict whose keys and their order are fixed by its argument's type.
    keys: tuple[str, ...] | None = None
    # For display: the parameter's name, and an array's shape and dtype as traced.
    name: str = ""
    shape: tuple[int, ...] | None = None
    dtype: Any = None
    seen: Seen | None = None
    # For a call that gives a list: its length, which is the same at every replay.
    width: int = 0
    # For a guard: its place among the guards as they were recorded.
    number: int = 0
    # One of the recorder's own looks, which neither warns nor depends on its modes.
    is_silent: bool = False

    def sources(self) -> list["Node"]:
        """Return the nodes that this one reads."""
        found = []  # Every pass asks every node, and before 3.12 a comprehension costs a call.
        for arg in (*self.args, *self.kwargs.values()) if self.kwargs else self.args:
            if type(arg) is Node:
                found.append(arg)
        return found

    def copy(self) -> "Node":
        """Return an equal node. `dataclasses.replace` takes several times as long."""
        return Node(
            self.op, self.target, self.args, self.kwargs, self.site, self.modes, self.scope,
            self.unique, self.is_check, self.keys, self.name, self.shape, self.dtype, self.seen,
            self.width, self.number, self.is_silent,
        )  # fmt: skip

    def redirect(self, new: dict["Node", Any]) -> None:
        """Read the `new` ones in place of any that have one."""
        args = []
        for arg in self.args:
            args.append(new.get(arg, arg) if type(arg) is Node else arg)
        self.args = tuple(args)
        if self.kwargs:
            self.kwargs = {
                k: new.get(a, a) if type(a) is Node else a for k, a in self.kwargs.items()
            }

    def __repr__(self) -> str:
        return f"<{self.op} {self.name or name_of(self.target)}>"


@dataclass(eq=False, repr=False)
class Graph:
    """A path's steps and its result, or the reason why the path ends in the plain function."""

    name: str
    inputs: list[Node]
    nodes: list[Node]
    result: Any = None
    refusal: Reason | None = None

    def of(self, op: Op) -> list[Node]:
        """Return the nodes of one kind, in order."""
        return [node for node in self.nodes if node.op == op]

    def readers(self) -> dict[Node, list[Node]]:
        """Return, for any node, the steps that read it."""
        readers = defaultdict(list)
        for node in self.nodes:
            for source in node.sources():
                readers[source].append(node)
        return readers

    def uses(self) -> Counter[Node]:
        """Count how often each node is read, by a step or as the result."""
        # Not through `sources`, which costs a call for each node.
        keywords = [node.kwargs.values() for node in self.nodes if node.kwargs]
        read = chain([self.result], *keywords, *[node.args for node in self.nodes])
        return Counter([arg for arg in read if type(arg) is Node])

    def rewritten(self, rewrite: Callable[[Node], Any], in_place: bool = False) -> "Graph":
        """Return a copy in which `rewrite` has seen each node, with its arguments already new.

        It returns that node to keep it, or what its readers are to read instead. A graph whose
        nodes nobody else has may be rewritten `in_place`, which changes them.
        """
        new: dict[Node, Any] = {}
        nodes = []
        for node in self.nodes:
            own = node if in_place else node.copy()
            if new and not (in_place and new.keys().isdisjoint(node.sources())):
                own.redirect(new)
            if (found := rewrite(own)) is own:
                nodes.append(own)
            if found is not node and node.op != "guard":  # Nothing reads a guard.
                new[node] = found
        result = new.get(self.result, self.result) if type(self.result) is Node else self.result
        return replace(self, nodes=nodes, result=result)

    def __iter__(self) -> Iterator[Node]:
        return iter((*self.inputs, *self.nodes))

    def __repr__(self) -> str:
        return f"<Graph of {self.name}: {len(self.nodes)} nodes>"


def ancestors(roots: Iterable[Any], stop: set[Node] | None = None) -> set[Node]:
    """Return the nodes among `roots` and all that they read, without going through `stop`."""
    found: set[Node] = set()
    waiting = [root for root in roots if type(root) is Node]
    while waiting:
        node = waiting.pop()
        if node not in found and not (stop and node in stop):
            found.add(node)
            waiting += node.sources()
    return found


def argument_key(arg: Any) -> Hashable:
    """Return a key that is equal only for interchangeable arguments, and calls no user code."""
    cls = type(arg)
    if cls is str:
        return arg  # type: ignore[no-any-return]
    if cls is tuple:
        keys = []
        for each in arg:
            keys.append(each if type(each) is Node or type(each) is str else argument_key(each))
        return tuple(keys)
    if cls is int:
        return arg, int
    if cls is float:
        return arg.hex(), float
    return arg if cls is Node else id(arg)


def name_of(target: Any) -> str:
    """Name a callable or a class for people."""
    for holder in (target, type(target)):
        name = getattr(holder, "__qualname__", None) or getattr(holder, "__name__", None)
        if type(name) is str:
            # pybind11 puts the name of a class of its own before that of a function.
            made_up = name.startswith(("pybind11_", "PyCapsule."))
            return name.rpartition("." if made_up else "<locals>.")[2]
    return "?"
