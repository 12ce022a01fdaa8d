"""Gathers the guards on what stands between calls (globals, classes, code) into one native call.

That call comes first, and says only whether all of them hold. If not, the replay starts again
with every guard in its place, so the path that fits is found just as it is without this pass.
"""

import functools
import operator
import weakref
from dataclasses import replace
from types import CellType, FunctionType, GetSetDescriptorType, MethodType, ModuleType
from typing import Any

from tracing import _native
from tracing.engine.compile.passes import drop_dead
from tracing.engine.compile.standing.program import FUNCTION_PARTS, Do, Place, Program
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node
from tracing.frameworks.packages import MISSING, class_attribute, is_immutable, is_lasting

# The number of a guard that stands for others, or for a stricter form of itself.
UNSURE = -2
# By class: the attributes that the recorder reads to follow a call.
_MEMBERS: dict[Any, tuple[str, ...]] = {
    FunctionType: ("__closure__", "__defaults__", "__kwdefaults__"),
    CellType: ("cell_contents",),
    property: ("fget", "fset"),
}
# A class's attribute of one of these classes is what its dict holds.
_UNBOUND = (FunctionType, property, bool, int, float, str, tuple, list, dict)
_READS = frozenset(map(id, (getattr, type, operator.call, operator.contains, operator.getitem)))
_USUAL_LOOKUP = vars(object)["__getattribute__"]


class _Hoisting:
    """One pass over a graph. What the native call can read is *standing*, and has a place."""

    def __init__(self, graph: Graph) -> None:
        self.program = Program()
        self.nodes: list[Node] = []
        self.places: dict[Node, Place] = {}
        self._graph = graph
        # The steps that the native call can do without: a class's dict, an `in` test on names, a
        # function's code or globals, and a bound method, with its owner and its function.
        self._tables: dict[Node, Place] = {}
        self._tests: dict[Node, tuple[Place, str]] = {}
        self._parts: dict[Node, tuple[Place, str]] = {}
        self._methods: dict[Node, tuple[Node, Place]] = {}
        # The classes that the guards so far have fixed.
        self._class_of: dict[Node, Place] = {}
        self._own_dicts: dict[Node, Node] = {}
        self._outputs: dict[Place, Node] = {}
        self._closures: set[Node] = set()

    @functools.cached_property
    def _readers(self) -> dict[Node, list[Node]]:
        return self._graph.readers()

    def _place(self, arg: Any) -> Place | None:
        return self.places.get(arg) if type(arg) is Node else self.program.constant(arg)

    def _output(self, place: Place) -> Node:
        """Return the one node that stands for a place. Its call is filled in at the end."""
        if place not in self._outputs:
            self._outputs[place] = Node("call", operator.getitem)
            self.places[self._outputs[place]] = place
        return self._outputs[place]

    def _known_class(self, arg: Any) -> Any:
        return self.program.class_at(self._class_of.get(arg)) if type(arg) is Node else type(arg)

    def _table(self, arg: Any) -> Place | None:
        if type(arg) is dict:
            return self.program.constant(arg)
        return self._tables.get(arg) if type(arg) is Node else None

    def _bases(self, cls: Place) -> Place:
        return self.program.step(Do.MEMBER, cls, vars(type)["__mro__"])

    def _class_member(self, place: Place, name: str) -> Place | None:
        """Find what a class has under a name, if no descriptor comes into it."""
        program, cls = self.program, self.program.class_at(place) or object
        definer = next((base for base in cls.__mro__ if name in vars(base)), object)
        if is_immutable(definer) or (kind := type(vars(definer)[name])) not in _UNBOUND:
            return None
        if definer is cls:
            found = program.step(Do.ITEM, program.step(Do.NAMES, place), name)
        else:
            found = program.step(Do.LOOKUP, self._bases(place), name)
        program.require_class(found, program.constant(kind))
        return found

    def _require_not_own(self, owner: Node, name: str) -> None:
        """Require that an object's own dict does not hide what its class has."""
        if not self._known_class(owner).__dictoffset__:
            return
        if owner in self.places:
            self.program.step(Do.LACKS, self.program.step(Do.NAMES, self.places[owner]), name)
            return
        if owner not in self._own_dicts:
            self._own_dicts[owner] = Node("call", getattr, (owner, "__dict__"))
            self.nodes.append(self._own_dicts[owner])
        hides = Node("call", operator.contains, (self._own_dicts[owner], name), is_silent=True)
        self.nodes += hides, Node("guard", operator.not_, (hides,), number=UNSURE)

    def _is_ordinary(self, owner: Any) -> bool:
        """Tell whether a step's value is of a known class that finds attributes the usual way."""
        cls = self._known_class(owner) if type(owner) is Node else None
        if cls is None or class_attribute(cls, "__getattribute__") is not _USUAL_LOOKUP:
            return False
        own_dict = class_attribute(cls, "__dict__")
        return type(own_dict) is GetSetDescriptorType or not cls.__dictoffset__

    def _is_only_taken_apart(self, method: Node) -> bool:
        uses = [(each.target, each.args[-1]) for each in self._readers[method] if each.args]
        parts = (getattr, "__self__"), (getattr, "__func__"), (primitives.has_class, MethodType)
        return (
            method is not self._graph.result
            and len(uses) == len(self._readers[method])
            and all(type(last) in (str, type) for _, last in uses)
            and parts[2] in uses
            and all(use in parts for use in uses)
        )

    def _attribute(self, node: Node, owner: Any, name: str) -> Any:
        program, cls = self.program, self._known_class(owner)
        if type(owner) is Node and owner in self._methods:
            receiver, function = self._methods[owner]
            if name == "__self__":
                return receiver
            return self._output(function)
        if type(owner) is ModuleType:
            if name in vars(owner) and class_attribute(ModuleType, name) is MISSING:
                program.require_class(program.constant(owner), program.constant(ModuleType))
                return self._output(program.step(Do.ITEM, program.constant(vars(owner)), name))
        elif cls is FunctionType and name in FUNCTION_PARTS and (place := self._place(owner)):
            self._parts[node], node.is_check = (place, name), False
        elif name in _MEMBERS.get(cls, ()) and (place := self._place(owner)):
            output = self._output(program.step(Do.MEMBER, place, vars(cls)[name]))
            self._closures.update([output] if name == "__closure__" else [])
            return output
        elif self._is_ordinary(owner):
            if name == "__dict__":
                return self._own_dicts.setdefault(owner, node)
            self._method(node, owner, name)
        elif type(owner) is Node or issubclass(cls, type):
            found = self._class_attribute(node, self._place(owner), name)
            return self._output(found) if found else node
        return node

    def _method(self, node: Node, owner: Node, name: str) -> None:
        """Find a method's function in the class, where the bound method itself is not needed."""
        member = class_attribute(self._known_class(owner), name)
        if type(member) is not FunctionType or not self._is_only_taken_apart(node):
            return
        if found := self._class_member(self._class_of[owner], name):
            self._require_not_own(owner, name)
            self._methods[node], node.is_check = (owner, found), False

    def _class_attribute(self, node: Node, place: Place | None, name: str) -> Place | None:
        if place is None or (cls := self.program.class_at(place)) is None or is_immutable(cls):
            return None
        lookup = class_attribute(type(cls), "__getattribute__")
        if not is_lasting(type(cls)) or lookup is not vars(type)["__getattribute__"]:
            return None
        if name == "__dict__":
            self._tables[node], node.is_check = self.program.step(Do.NAMES, place), False
        is_own = class_attribute(type(cls), name) is MISSING
        return self._class_member(place, name) if is_own else None

    def _call(self, node: Node) -> Any:
        """Note whether a step is standing. Return it, or what its readers are to read instead."""
        target, args = node.target, node.args
        if len(args) == 1:
            if target is type and type(args[0]) is Node and args[0] in self._class_of:
                return self._output(self._class_of[args[0]])
            if target is operator.call and type(args[0]) is weakref.ref:
                return self._output(self.program.referent(args[0]))
        elif len(args) == 2 and type(key := args[1]) is str:
            if target is getattr:
                return self._attribute(node, args[0], key)
            if target is operator.getitem and (table := self._table(args[0])):
                return self._output(self.program.step(Do.ITEM, table, key))
            if target is operator.contains and (table := self._table(args[0])):
                self._tests[node], node.is_check = (table, key), False
        elif target is operator.getitem and type(args[0]) is Node and args[0] in self._closures:
            if type(args[1]) is not int:
                return node
            cell = self._output(self.program.step(Do.ITEM, self.places[args[0]], args[1]))
            self._class_of[cell] = self.program.constant(CellType)
            return cell
        return node

    def _takes_truth(self, subject: Node, outcome: bool) -> bool:
        if subject in self._tests:
            self.program.step(Do.ITEM if outcome else Do.LACKS, *self._tests[subject])
            return True
        if not (outcome and subject.target is primitives.lacks_attribute):
            return False
        owner, name = subject.args
        if not self._is_ordinary(owner):
            return False
        self.program.step(Do.UNDEFINED, self._bases(self._class_of[owner]), name)
        self._require_not_own(owner, name)
        return True

    def _takes_class(self, guard: Node, subject: Node, cls: Any) -> bool:
        program, is_weak = self.program, guard.target is primitives.has_weak_class
        place = self._class_of[subject] = (program.referent if is_weak else program.constant)(cls)
        if subject in self.places:
            program.require_class(self.places[subject], place)
        elif is_weak:
            guard.target, guard.args = primitives.has_class, (subject, self._output(place))
        return subject in self.places

    def _takes_identity(self, subject: Node, other: Any) -> bool:
        if subject is other:  # A method's `__self__`, and its owner.
            return True
        # A flag, or a None that is yet to be replaced, is a branch of the user's.
        if other is None or type(other) in (bool, Node):
            return False
        if subject in self._parts:
            self.program.require_part(*self._parts[subject], other)
        elif subject in self.places:
            self.program.require_same(self.places[subject], other)
        return subject in self._parts or subject in self.places

    def _takes(self, guard: Node) -> bool:
        """Tell whether a guard is needless here, since the native call makes it."""
        target, subject = guard.target, guard.args[0]
        if type(subject) is not Node:
            return False
        if target is operator.truth or target is operator.not_:
            return self._takes_truth(subject, target is operator.truth)
        if target is primitives.has_class or target is primitives.has_weak_class:
            return subject in self._methods or self._takes_class(guard, subject, guard.args[1])
        return target is operator.is_ and self._takes_identity(subject, guard.args[1])

    def rewrite(self, node: Node) -> Any:
        """See the next node, as `Graph.rewritten` shows it."""
        found: Any = node
        if node.op == "guard":
            found = node if self.program.is_full or not self._takes(node) else None
        elif id(node.target) in _READS and not (node.kwargs or self.program.is_full):
            found = self._call(node)
            if found is not node:  # How the text is written depends on these.
                found.seen, found.shape = found.seen or node.seen, found.shape or node.shape
        if found is node:
            self.nodes.append(node)
        return found


def hoist_standing(graph: Graph) -> Graph:
    """Make the standing guards first and natively. The graph's nodes must be its own."""
    if _native.core is None:
        return graph
    hoisting = _Hoisting(graph)
    graph = graph.rewritten(hoisting.rewrite, in_place=True)
    graph = drop_dead(replace(graph, nodes=hoisting.nodes))
    if not hoisting.program:
        return graph
    uses = graph.uses()
    wanted = [node for node in hoisting.places if node in uses]
    call = Node("call", hoisting.program.compiled([hoisting.places[node] for node in wanted]))
    # Without outputs, it gives its verdict alone.
    holds, items = call, []
    if wanted:
        items = [holds := Node("call", operator.getitem), *wanted]
        call.width = len(items)
        for index, node in enumerate(items):
            node.args = call, index
    guard = Node("guard", operator.truth, (holds,), number=UNSURE)
    return replace(graph, nodes=[call, *items, guard, *graph.nodes])
