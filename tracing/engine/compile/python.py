"""Writes a graph as a straight-line Python function."""

import keyword
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NoReturn

from tracetype.codegen import shared_code
from tracetype.interrupts import reraise_interrupt
from tracing import _native
from tracing.engine.compile.passes import last_uses
from tracing.engine.compile.shortcuts.step import Shortcut, cut_out
from tracing.engine.compile.sites import home_of, may_warn
from tracing.engine.compile.standing.hoisting import UNSURE
from tracing.engine.errors import Site
from tracing.engine.graph import primitives
from tracing.engine.graph.frames import globals_at, moved, relay_at
from tracing.engine.graph.nodes import Graph, Node, name_of

# What a replay passes to `miss` in place of a guard's number, when a pure step has raised.
RAISED = -1

_SINGLE_LOOKS = (
    operator.is_, operator.truth, operator.not_, primitives.has_class, primitives.has_weak_class,
)  # fmt: skip

Line = tuple[str, Site | None]
Reads = dict[tuple[Any, ...], Node]


# The builtins that the text may name, and how. Its globals are the user's, which may hide them.
_BUILTINS = {"bool(": bool, "type(": type, "except Exception": Exception}


def _has_keys(mapping: Any, keys: tuple[str, ...]) -> bool:
    return primitives.has_text_keys(mapping) and primitives.has_keys(mapping, keys)


def _is_name(text: object) -> bool:
    return (
        type(text) is str
        and text.isascii()
        and text.isidentifier()
        and not keyword.iskeyword(text)
        and text != "__debug__"
    )


def _fits_into(read: Node, guard: Node, modes: tuple[Any, ...]) -> bool:
    """Tell whether a step can be written inside the next one, a guard that names it once."""
    return (
        read.op == "call"
        and type(read.target) is not Shortcut
        and read.shape is None
        and guard.op == "guard"
        and guard.args[0] is read
        and (not may_warn(read) or (guard.site == read.site and not read.modes and not modes))
        and guard.target in _SINGLE_LOOKS
    )


def _narrows(guard: Node, before: Node) -> bool:
    """Tell whether a guard asks for one of the classes that the guard before it allows."""
    return (
        before.target is primitives.has_class_among
        and guard.op == "guard"
        and guard.target is primitives.has_class
        and guard.args[0] is before.args[0]
        and guard.args[1] in before.args[1]
    )


class Source:
    """The text of one replay, and the `constants` that its last parameters are to default to.

    Apart from checked identifiers and small integers, the user's data is only in the constants.
    On a failed guard the function returns `miss(number of the guard, its subject, *arguments)`.
    A path that ends in a refusal returns `plain(*arguments)`. The caller supplies both.
    If a guard that is `UNSURE` fails, the replay that `again()` gives takes the call over.
    `lines` maps the text's lines to those of the user's file that `home` is in.
    For people, the text can be `commented` with the steps that each shortcut stands for.
    """

    def __init__(
        self, graph: Graph, commented: bool = False, again: Callable[[], Any] | None = None
    ) -> None:
        self._commented = commented
        self.constants: dict[str, Any] = {}
        self._constant_names: dict[int, str] = {}
        self._names = {
            node: f"{node.name}_" if _is_name(node.name) else f"arg{index}"
            for index, node in enumerate(graph.inputs)
        }
        self.home = home_of(graph)
        arguments = "".join(f"{self._names[node]}, " for node in graph.inputs)
        steps = self._pure_steps(graph)
        ending = [(self._effect(node), node.site) for node in graph.of("effect")]
        result = f"plain({arguments[:-2]})" if graph.refusal else self._text(graph.result)
        ending.append((f"return {result}", None))
        lines = ending
        if steps:
            lines = [
                ("seen = None", None),
                ("while True:", None),
                ("    try:", None),
                *((f"        {line}", site) for line, site in steps),
                ("    except Exception as error:", None),
                (f"        {self._text(reraise_interrupt)}(error)", None),
                (f"        guard = {RAISED}", None),
                ("        break", None),
                *((f"    {line}", site) for line, site in ending),
            ]
            if again:
                lines.append(
                    (f"if guard == {UNSURE}: return {self._text(again)}()({arguments}miss)", None)
                )
            lines.append((f"return miss(guard, seen, {arguments[:-2]})", None))
        body = "".join(f"    {line}\n" for line, _ in lines)
        self.constants.update({cls.__name__: cls for use, cls in _BUILTINS.items() if use in body})
        self.lines = {
            number: site.line
            for number, (_, site) in enumerate(lines, 2)
            if site and self._is_home(site)
        }
        parameters = ", ".join([f"{arguments}miss, plain", *self.constants])
        self.text = f"def replay({parameters}):\n" + body

    def _is_home(self, site: Site) -> bool:
        return site.file == self.home.file and site.module == self.home.module

    def _needs_frame(self, node: Node, site: Site) -> bool:
        # A log record names the function too.
        is_named = node.op == "effect" and site.function != self.home.function
        return is_named or node.target is primitives.with_item or not self._is_home(site)

    def _relayed(self, node: Node, site: Site) -> str:
        """Write a call that is made from a frame of its own, at a site."""
        if node.target is primitives.with_item:
            return f"{self._text(relay_at(site, node.target))}({self._arguments(node.args, {})})"
        callee, args = self._callee(node)
        return f"{self._text(relay_at(site))}({callee}, {self._arguments(args, node.kwargs)})"

    def _text(self, arg: Any) -> str:
        if type(arg) is Node:
            return self._names[arg]
        if arg is None or type(arg) is bool:
            return repr(arg)
        if type(arg) is int and abs(arg) < 1 << 63:
            # In brackets, it may be the base of a power or have an attribute.
            return f"({arg})"
        if id(arg) not in self._constant_names:
            hint = name_of(arg).rpartition(".")[2].strip("_")
            name = f"{hint if _is_name(hint) else 'c'}_{len(self._constant_names)}"
            self._constant_names[id(arg)] = name
            self.constants[name] = arg
        return self._constant_names[id(arg)]

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        parts = [self._text(arg) for arg in args]
        for key, arg in kwargs.items():
            value = self._text(arg)
            parts.append(f"{key}={value}" if _is_name(key) else f"**{{{self._text(key)}: {value}}}")
        return ", ".join(parts)

    def _callee(self, node: Node) -> tuple[str, tuple[Any, ...]]:
        if node.target is primitives.call_method and _is_name(node.args[1]):
            return f"{self._text(node.args[0])}.{node.args[1]}", node.args[2:]
        if node.target is operator.call:
            return self._text(node.args[0]), node.args[1:]
        return self._text(node.target), node.args

    def _expression(self, node: Node) -> str:
        target, args, site = node.target, node.args, node.site
        if site and self._needs_frame(node, site) and may_warn(node):
            return self._relayed(node, site)
        if target is getattr and len(args) == 2 and _is_name(args[1]):
            return f"{self._text(args[0])}.{args[1]}"
        if target is primitives.join_text:
            return 'f"' + "".join(f"{{{self._text(arg)}}}" for arg in args) + '"'
        if target is format and len(args) == 2 and type(args[1]) is str:
            return f'f"{{{self._text(args[0])}:{{{self._text(args[1])}}}}}"'
        if target is primitives.make_list:
            return f"[{self._arguments(args, {})}]"
        if target is primitives.make_tuple and args:
            return f"({self._arguments(args, {})},)"
        if target is primitives.make_dict:
            pairs = zip(map(self._text, args[::2]), map(self._text, args[1::2]), strict=True)
            return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
        if (syntax := primitives.syntax_of(target)) and not node.kwargs:
            # `is` with a literal would be a SyntaxWarning.
            literal = target in (operator.is_, operator.is_not) and int in map(type, args)
            if not literal:
                return syntax.format(*map(self._text, args))
        callee, args = self._callee(node)
        return f"{callee}({self._arguments(args, node.kwargs)})"

    def _effect(self, node: Node) -> str:
        if node.target is setattr and _is_name(node.args[1]):
            return f"{self._text(node.args[0])}.{node.args[1]} = {self._text(node.args[2])}"
        # Unlike an array, a container has nothing to warn of, so it needs no frame.
        is_store = node.target is primitives.call_method and node.args[1] == "__setitem__"
        if is_store and type(node.args[2]) is str and getattr(node.args[0], "seen", None) is None:
            owner, _, key, value = node.args
            return f"{self._text(owner)}[{self._text(key)}] = {self._text(value)}"
        return self._expression(node)

    def _guard(self, node: Node, following: Node | None) -> str:
        subject = self._text(node.args[0])
        if node.target is operator.truth:
            failed = f"not {subject}"
        elif node.target is operator.not_:
            failed = subject
        elif node.target is operator.is_:
            failed = f"{subject} is not {self._text(node.args[1])}"
        elif node.target is primitives.has_class:
            failed = f"type({subject}) is not {self._text(node.args[1])}"
        elif node.target is primitives.has_keys:
            test = _native.core.has_keys if _native.core else _has_keys
            failed = f"not {self._text(test)}({self._arguments(node.args, {})})"
        else:
            failed = f"not ({self._expression(node)})"
        if following and _narrows(following, node):
            self._names[following] = ""  # A step with a name is not written again.
            number = f"{node.number} if {failed} else {following.number}"
            other = f"type({subject}) is not {self._text(following.args[1])}"
            return f"if {other}: guard = {number}; break"
        if node.target is primitives.has_class_among and node.args[0].seen:
            # To look into a set takes three times as long.
            failed = f"type({subject}) is not {self._text(node.args[0].seen.cls)} and {failed}"
        seen = f" seen = {subject};" if node.target is primitives.equals else ""
        return f"if {failed}: guard = {node.number};{seen} break"

    def _fresh_name(self, node: Node) -> str:
        self._names[node] = f"v{len(self._names)}"
        return self._names[node]

    def _unpacking(self, whole: Node, keys: Sequence[Any], reads: Reads) -> str | None:
        """Take all of a dict's values at once, if most are needed. A tuple's `keys` are a range."""
        items = [reads.get((whole, key)) for key in keys]
        wanted = {item for item in items if item and item not in self._names}
        if len(wanted) < max(4, len(keys) // 2):
            return None
        names = [self._fresh_name(item) if item and item in wanted else "_" for item in items]
        values = "" if type(keys) is range else ".values()"
        return f"{', '.join(names)} = {self._text(whole)}{values}"

    def _shortcut(self, node: Node, shortcut: Shortcut) -> str:
        """Write the cheaper way to a node's value, and then the user's own steps."""
        name, arguments = self._fresh_name(node), self._arguments(node.args, {})
        quick, own = self._text(shortcut.quick), self._text(OwnSteps(shortcut))
        line = f"if ({name} := {quick}({arguments})) is None: {name} = {own}({arguments})"
        if not self._commented:
            return line
        part, steps = cut_out(shortcut.steps, shortcut.leaves), []
        self._names.update(zip(part.inputs, map(self._text, node.args), strict=True))
        for step in part.nodes:
            step.site = None
            expression = self._expression(step)
            steps.append(
                f"{name if step is part.result else self._fresh_name(step)} = {expression}"
            )
        return f"{line}  # {'; '.join(steps)}"

    def _pure_steps(self, graph: Graph) -> list[Line]:
        released = last_uses(graph)
        reads = {
            node.args: node
            for node in graph.nodes
            if node.target is operator.getitem
            and tuple(map(type, node.args)) in ((Node, str), (Node, int))
        }
        keys: dict[Node, Sequence[Any]] = {node: node.keys for node in graph if node.keys}
        uses = graph.uses()
        steps = [node for node in graph.nodes if node.op != "effect"]
        lines: list[Line] = []
        modes: tuple[Any, ...] = ()
        for node, following in zip(steps, [*steps[1:], None], strict=False):
            if node in self._names:
                continue
            alone = uses[node] == 1 and node not in released
            if alone and following and _fits_into(node, following, modes):
                self._names[node] = f"({self._expression(node)})"
                continue
            # A look is the same inside a block and outside it, and to enter one takes time.
            needed = node.modes if node.modes != modes and may_warn(node) else modes
            while needed[: len(modes)] != modes:
                modes = modes[:-1]
            for mode in needed[len(modes) :]:
                lines.append(("    " * len(modes) + f"with {self._text(mode)}():", None))
                modes += (mode,)
            step = [self._shortcut(node, node.target)] if type(node.target) is Shortcut else []
            if node.op == "guard":
                step.append(self._guard(node, following))
                if node.target is primitives.has_keys:
                    keys[node.args[0]] = node.args[1]
                elif node.target is primitives.has_classes:
                    keys[node.args[0]] = range(len(node.args[1]))
            elif node.width:
                items = [reads.get((node, place)) for place in range(node.width)]
                names = "".join(f"{self._fresh_name(item) if item else '_'}, " for item in items)
                step.append(f"{names}= {self._names[node] if step else self._expression(node)}")
            elif node.target is primitives.changed_copy and node.is_silent:
                source, method, *given = node.args
                name, owner = self._fresh_name(node), self._text(source)
                step.append(f"{name} = type({owner}).copy({owner})")
                step.append(f"{name}.{method}({self._arguments(tuple(given), {})})")
            else:
                if node.target is operator.getitem and type(whole := node.args[0]) is Node:
                    step += filter(None, [self._unpacking(whole, keys.pop(whole, ()), reads)])
                if node not in self._names:
                    expression = self._expression(node)
                    step.append(f"{self._fresh_name(node)} = {expression}")
            if node in released:
                step.append("del " + ", ".join(self._names[each] for each in released[node]))
            lines += [("    " * len(modes) + line, node.site) for line in step]
        return lines


def compiled(source: Source, name: str, miss: Any, plain: Any) -> Callable[..., Any]:
    """Return the function of a replay's text."""
    # Paths that differ only in their constants, as those for two models do, share code.
    shared = shared_code(source.text, "replay", f"replay of {name}")
    defaults = (miss, plain, *source.constants.values())
    code = moved(shared, source.home, source.lines)
    replay = FunctionType(code, globals_at(source.home), argdefs=defaults)
    vars(replay)["shared"] = shared
    return replay


def _raised(*unused: Any) -> NoReturn:
    raise RuntimeError("The plain call will say what is wrong.")


class OwnSteps:
    """Makes the steps that a shortcut has declined. Most never do, so it compiles at first need."""

    def __init__(self, shortcut: Shortcut) -> None:
        self._shortcut = shortcut
        self._replay: Callable[..., Any] | None = None

    def __call__(self, *values: Any) -> Any:
        if self._replay is None:
            graph = cut_out(self._shortcut.steps, self._shortcut.leaves)
            for node in graph.nodes:
                node.modes = ()  # The caller is inside them.
            self._replay = compiled(Source(graph), graph.name, _raised, None)
        return self._replay(*values)
