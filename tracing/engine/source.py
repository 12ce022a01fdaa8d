"""Writes a graph as a straight-line Python function."""

import builtins
import functools
import keyword
import operator
from collections import Counter
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tracing.engine import primitives
from tracing.engine.errors import Site
from tracing.engine.graph import Graph, Node, name_of
from tracing.engine.passes import last_uses

# What a replay passes to `miss` in place of a guard's number, when a pure step has raised.
RAISED = -1

_SINGLE_LOOKS = (
    operator.is_, operator.truth, operator.not_, primitives.has_class, primitives.has_weak_class,
)  # fmt: skip

Reads = dict[tuple[Any, ...], Node]


def _relay(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None: function(*args, **kwargs)  # fmt: skip # noqa: E501, E704


@functools.lru_cache(maxsize=1024)
def _relay_at(site: Site) -> Callable[..., None]:
    """Make a frame for the user's line, which tracebacks and log records then name."""
    code = _relay.__code__
    # One entry per eight instructions: "this line, no columns".
    lines = b"\xef\x00" * (len(code.co_code) // 16 + 1)
    return FunctionType(
        code.replace(
            co_filename=site.file,
            co_firstlineno=site.line,
            co_name=site.function,
            co_qualname=site.function,
            co_linetable=lines,
        ),
        {"__builtins__": builtins},
    )


def relay_for(effect: Node) -> Callable[..., None] | None:
    """Return the function through which an effect must be called, if it needs one."""
    if primitives.is_quiet(effect.target, effect.args) or effect.site is None:
        return None
    return _relay_at(effect.site)


def _is_name(text: object) -> bool:
    return (
        type(text) is str
        and text.isascii()
        and text.isidentifier()
        and not keyword.iskeyword(text)
        and text != "__debug__"
    )


def _fits_into(read: Node, guard: Node) -> bool:
    """Tell whether a step can be written inside the next one, a guard that names it once."""
    return (
        read.op == "call"
        and read.shape is None
        and guard.op == "guard"
        and guard.args[0] is read
        and guard.modes == read.modes
        and guard.target in _SINGLE_LOOKS
    )


class Source:
    """The text of one replay, and the `constants` that its last parameters are to default to.

    Apart from checked identifiers and small integers, the user's data is only in the constants.
    On a failed guard the function returns `miss(number of the guard, its subject, *arguments)`.
    A path that ends in a refusal returns `plain(*arguments)`. The caller supplies both.
    """

    def __init__(self, graph: Graph) -> None:
        self.constants: dict[str, Any] = {}
        self._constant_names: dict[int, str] = {}
        self._names = {
            node: f"{node.name}_" if _is_name(node.name) else f"arg{index}"
            for index, node in enumerate(graph.inputs)
        }
        self._graph = graph
        arguments = "".join(f"{self._names[node]}, " for node in graph.inputs)
        steps = self._pure_steps()
        ending = [self._effect(node) for node in graph.of("effect")]
        result = f"plain({arguments[:-2]})" if graph.refusal else self._text(graph.result)
        ending.append(f"return {result}")
        lines = ending
        if steps:
            lines = [
                "while True:",
                "    try:",
                *(f"        {line}" for line in steps),
                "    except Exception:",
                f"        guard, seen = {RAISED}, None",
                "        break",
                *(f"    {line}" for line in ending),
                f"return miss(guard, seen, {arguments[:-2]})",
            ]
        parameters = ", ".join([f"{arguments}miss, plain", *self.constants])
        self.text = f"def replay({parameters}):\n" + "".join(f"    {line}\n" for line in lines)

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
        target, args = node.target, node.args
        if target is getattr and len(args) == 2 and _is_name(args[1]):
            return f"{self._text(args[0])}.{args[1]}"
        if target is primitives.make_list:
            return f"[{self._arguments(args, {})}]"
        if target is primitives.make_tuple and args:
            return f"({self._arguments(args, {})},)"
        if target is primitives.make_dict:
            pairs = zip(map(self._text, args[::2]), map(self._text, args[1::2]), strict=True)
            return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
        if target in primitives.SYNTAX and not node.kwargs:
            # `is` with a literal would be a SyntaxWarning.
            literal = target in (operator.is_, operator.is_not) and int in map(type, args)
            if not literal:
                return primitives.SYNTAX[target].format(*map(self._text, args))
        callee, args = self._callee(node)
        return f"{callee}({self._arguments(args, node.kwargs)})"

    def _effect(self, node: Node) -> str:
        if node.target is setattr and _is_name(node.args[1]):
            return f"{self._text(node.args[0])}.{node.args[1]} = {self._text(node.args[2])}"
        if relay := relay_for(node):
            callee, args = self._callee(node)
            return f"{self._text(relay)}({callee}, {self._arguments(args, node.kwargs)})"
        return self._expression(node)

    def _guard(self, node: Node, number: int) -> str:
        subject = self._text(node.args[0])
        if node.target is operator.truth:
            failed = f"not {subject}"
        elif node.target is operator.not_:
            failed = subject
        elif node.target is operator.is_:
            failed = f"{subject} is not {self._text(node.args[1])}"
        else:
            failed = f"not ({self._expression(node)})"
        seen = subject if node.target is primitives.equals else "None"
        return f"if {failed}: guard, seen = {number}, {seen}; break"

    def _fresh_name(self, node: Node) -> str:
        self._names[node] = f"v{len(self._names)}"
        return self._names[node]

    def _unpacking(self, mapping: Node, keys: tuple[str, ...], reads: Reads) -> str | None:
        """Take all of a dict's values at once, if most of them are needed."""
        items = [reads.get((mapping, key)) for key in keys]
        wanted = {item for item in items if item and item not in self._names}
        if len(wanted) < max(4, len(keys) // 2):
            return None
        names = [self._fresh_name(item) if item and item in wanted else "_" for item in items]
        return f"{', '.join(names)} = {self._text(mapping)}.values()"

    def _pure_steps(self) -> list[str]:
        graph = self._graph
        released = last_uses(graph)
        reads = {
            node.args: node
            for node in graph.nodes
            if node.target is operator.getitem and tuple(map(type, node.args)) == (Node, str)
        }
        keys = {node: node.keys for node in graph if node.keys}
        readers = Counter(source for node in graph.nodes for source in node.sources())
        steps = [node for node in graph.nodes if node.op != "effect"]
        lines: list[str] = []
        modes: tuple[Any, ...] = ()
        guards = 0
        for node, following in zip(steps, [*steps[1:], None], strict=False):
            if node in self._names:
                continue
            alone = readers[node] == 1 and node is not graph.result and node not in released
            if alone and following and _fits_into(node, following):
                self._names[node] = f"({self._expression(node)})"
                continue
            while node.modes[: len(modes)] != modes:
                modes = modes[:-1]
            for mode in node.modes[len(modes) :]:
                lines.append("    " * len(modes) + f"with {self._text(mode)}():")
                modes += (mode,)
            if node.op == "guard":
                step = [self._guard(node, guards)]
                guards += 1
                if node.target is primitives.has_keys:
                    keys[node.args[0]] = node.args[1]
            else:
                step = []
                if node.target is operator.getitem and type(mapping := node.args[0]) is Node:
                    step += filter(None, [self._unpacking(mapping, keys.pop(mapping, ()), reads)])
                if node not in self._names:
                    expression = self._expression(node)
                    step.append(f"{self._fresh_name(node)} = {expression}")
            if node in released:
                step.append("del " + ", ".join(self._names[each] for each in released[node]))
            lines += ["    " * len(modes) + line for line in step]
        return lines
