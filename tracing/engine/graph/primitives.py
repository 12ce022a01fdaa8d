"""The recorder's own node targets, and the Python syntax that replay code uses for a target."""

import copy
import operator
from collections import defaultdict, deque
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tracing.marks import F, mark_of

# Keyed by the name in `operator`, which also gives the special method's name.
ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "xor": "^",
}  # fmt: skip
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNARY = {"neg": "-", "pos": "+", "invert": "~"}
BINARY_METHODS = frozenset(
    [f"__{form}{name}__" for name in ARITHMETIC for form in ("", "r", "i")]
    + [f"__{name}__" for name in COMPARISONS]
)


def operator_named(name: str) -> Callable[..., Any]:
    """Return the function for a key of the tables above."""
    function: Callable[..., Any] = getattr(operator, f"__{name}__")
    return function


_SYNTAX: dict[Callable[..., Any], str] = {
    **{operator_named(n): f"{{0}} {s} {{1}}" for n, s in (ARITHMETIC | COMPARISONS).items()},
    **{operator_named(name): f"{sign}{{0}}" for name, sign in UNARY.items()},
    operator.getitem: "{0}[{1}]",
    operator.contains: "{1} in {0}",
    operator.is_: "{0} is {1}",
    operator.is_not: "{0} is not {1}",
    operator.truth: "bool({0})",
    operator.not_: "not {0}",
}


def written(syntax: str) -> Callable[[F], F]:
    """Give the expression that replay code has in place of a call of the function."""

    def mark(function: F) -> F:
        vars(function)["syntax"] = syntax
        return function

    return mark


def syntax_of(target: Callable[..., Any]) -> str | None:
    """Return the expression for a node's target, if it has one."""
    return vars(target).get("syntax") if type(target) is FunctionType else _SYNTAX.get(target)


def parameter() -> None:
    """Stand as the target of input nodes."""


@written("type({0}) is {1}")
def has_class(value: Any, cls: type) -> bool:
    """Guard on the exact class."""
    return type(value) is cls


@written("type({0}) is {1}()")
def has_weak_class(value: Any, reference: Callable[[], Any]) -> bool:
    """Guard on a class that the trace must not keep alive."""
    return type(value) is reference()


@written("type({0}) in {1}")
def has_class_among(value: Any, classes: frozenset[type]) -> bool:
    """Guard on being one of several classes that the recorder treats alike."""
    return type(value) in classes


@written("{0} is {1}() is not None")
def is_referent(value: Any, reference: Callable[[], Any]) -> bool:
    """Guard on an object that the trace must not keep alive."""
    return value is reference() is not None


@written("type({0}) is {2} and {0} == {1}")
def equals(value: Any, expected: str | int, cls: type) -> bool:
    """Guard on a string or an integer."""
    return type(value) is cls and value == expected


def has_keys(mapping: Any, keys: tuple[str, ...]) -> bool:
    """Guard on a dict's keys and their order."""
    return (*mapping,) == keys


def has_text_keys(mapping: Any) -> bool:
    """Guard on no key being of a subclass of `str`, which would be equal yet print otherwise."""
    return {*map(type, mapping)} <= {str}


def has_classes(items: tuple[Any, ...], classes: tuple[type, ...]) -> bool:
    """Guard on the number of items, and on the exact class of each."""
    return (*map(type, items),) == classes


def has_names(pairs: tuple[Any, ...], names: tuple[str, ...]) -> bool:
    """Guard on the first halves of some pairs, and that they are plain strings."""
    found = column(pairs, 0)
    return has_text_keys(found) and found == names


def column(pairs: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    """Return the first or the second halves of some pairs."""
    return (*map(operator.itemgetter(place), pairs),)


@written("{0}(False) is None")
def has_no_hooks(hooks: Callable[[bool], Any]) -> bool:
    """Tell whether nothing watches the tensors that autograd saves, as checkpointing does."""
    return hooks(False) is None


def call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call a method by its name."""
    return getattr(owner, name)(*args, **kwargs)


def make_tuple(*items: Any) -> tuple[Any, ...]:
    """Build a tuple that the traced code built."""
    return items


def make_list(*items: Any) -> list[Any]:
    """Build a list that the traced code built."""
    return list(items)


def make_dict(*items: Any) -> dict[Any, Any]:
    """Build a dict from keys and values in turn."""
    return dict(zip(items[::2], items[1::2], strict=True))


def join_text(*parts: str) -> str:
    """Join the parts of an f-string."""
    return "".join(parts)


def copy_array(array: Any) -> Any:
    """Copy an array that the traced code goes on to change in place."""
    return array.clone() if hasattr(array, "clone") else array.copy(order="K")


def with_item(array: Any, key: Any, value: Any) -> Any:
    """Store into a private copy, and return it."""
    array[key] = value
    return array


_COPY_THEMSELVES = frozenset({dict, list, set, defaultdict, deque})


def changed_copy(target: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """Show what a container or a variable will hold once a deferred change is made."""
    result = target.copy() if type(target) in _COPY_THEMSELVES else copy.copy(target)
    getattr(result, method)(*args, **kwargs)
    return result


def changed_again(own_copy: Any, method: str, /, *args: Any) -> Any:
    """Make one more change to a changed copy that nothing else reads."""
    getattr(own_copy, method)(*args)
    return own_copy


def lacks_attribute(owner: Any, name: str) -> bool:
    """Tell whether a lookup would fall through to `__getattr__`."""
    for cls in type(owner).__mro__:
        if name in cls.__dict__:
            return False
    return name not in getattr(owner, "__dict__", ())


def collected(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """Call a function that returns an iterator, and keep all that it yields."""
    return tuple(function(*args, **kwargs))


def cannot_fail(effect: Callable[..., Any], args: tuple[Any, ...], owner: Any) -> bool:
    """Tell whether an effect, whose first argument is `owner`, is sure not to raise."""
    is_keyed = effect is call_method and isinstance(owner, dict | set)
    keyed = is_keyed and args[1] in ("__setitem__", "add", "discard")
    return keyed or is_quiet(effect, args) or getattr(effect, "__module__", "") == "logging"


def keeps_arguments(effect: Callable[..., Any]) -> bool:
    """Tell whether an effect with this target leaves its arguments where the user can see them."""
    return effect in (call_method, setattr, vars(object)["__setattr__"])


def is_quiet(effect: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    """Tell whether an effect neither fails for the user's reasons nor cares who calls it."""
    if effect is call_method:
        return args[1] in ("append", "appendleft", "clear", "close")
    mark = mark_of(effect)
    return mark.quiet if mark else keeps_arguments(effect)
