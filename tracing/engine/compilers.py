"""How our functions look to `torch.compile` and to `pickle`.

Dynamo sees a plain function, or a break in its graph, and never our own code.
All of it is attributes that Dynamo looks for and flags on code objects, so no call pays for it.
"""

import builtins
import contextlib
import dis
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_WHY = "Summary calls and decorated methods run between graphs."
_unflagged: dict[int, weakref.ref[CodeType]] = {}


class _Attributes(dict[str, Any]):
    """A function's `__dict__`, from which `functools.wraps` does not copy Dynamo's attributes.

    With a copy, Dynamo would skip the decorator that made it.
    """

    def __iter__(self) -> Iterator[str]:
        return (name for name in super().__iter__() if not name.startswith("_torchdynamo"))

    def keys(self) -> Any:
        return list(iter(self))


def _tell_dynamo(function: Any, **attributes: Any) -> None:
    named = {f"_torchdynamo_{name}": value for name, value in attributes.items()}
    function.__dict__ = _Attributes(vars(function), **named)


def flag_code() -> bool:
    """Once PyTorch is imported, have Dynamo leave the frames of `skipped` code, and all below."""
    if _unflagged and "torch" in sys.modules:
        # Without this interface the results are the same, but Dynamo may warn.
        with contextlib.suppress(AttributeError, TypeError, KeyError):
            frames = sys.modules["torch"]._C._dynamo.eval_frame
            skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
            while _unflagged:
                if code := _unflagged.popitem()[1]():
                    frames.set_code_exec_strategy(code, skip)
    return True


# Dynamo runs such a function while it compiles, and leaves it out of the graph.
vars(flag_code)["_dynamo_marked_constant"] = True


def skipped(code: CodeType) -> CodeType:
    """Ask that Dynamo never compile a frame of this code."""
    key, forget = id(code), _unflagged.pop
    _unflagged[key] = weakref.ref(code, lambda _: forget(key, None))
    flag_code()
    return code


def _break_graph() -> None:
    pass


_tell_dynamo(_break_graph, disable=True, disable_msg=_WHY)
_target: Any = None  # Each stand-in has its own.


def _inlined(*args: Any, **kwargs: Any) -> Any:
    flag_code()  # After a break in the graph, the real function gets called.
    return _target(*args, **kwargs)


def _called(*args: Any, **kwargs: Any) -> Any:
    flag_code()
    _break_graph()
    return _target(*args, **kwargs)


def _stand_in(template: Callable[..., Any], target: Callable[..., Any]) -> FunctionType:
    """Copy a template. Dynamo tells functions apart by their code, and loses a method's cells."""
    names: dict[str, Any] = {"flag_code": flag_code, "_break_graph": _break_graph}
    names["_target"] = target
    stand_in = FunctionType(skipped(template.__code__.replace()), names)
    names["__builtins__"] = vars(builtins)
    # Under any other module, Dynamo takes a function with `cache_info` for an lru_cache, and warns.
    stand_in.__module__ = "torch.stand_in"
    return stand_in


def _is_method(function: Any) -> bool:
    """After a break in the graph, Dynamo would call a method's stand-in without its `self`."""
    owner = function.__qualname__.rpartition(".")[0]
    in_class = bool(owner) and not owner.endswith(">")
    return in_class or function.__code__.co_varnames[:1] in (("self",), ("cls",))


def opaque(function: F) -> F:
    """Mark a function that compiled code must really call, each time."""
    if _is_method(function):
        _tell_dynamo(function, disable=True, disable_msg=_WHY)
    else:
        _tell_dynamo(function, inline=_stand_in(_called, function))
    skipped(function.__code__)
    return function


def transparent(wrapper: Any, plain: Callable[..., Any]) -> None:
    """Have Dynamo compile `plain` wherever it meets `wrapper`, unless that is a method."""
    if type(plain) is FunctionType and _is_method(plain):
        opaque(wrapper)
        return
    stand_in = _stand_in(_inlined, plain)
    _tell_dynamo(wrapper, inline=stand_in, orig_callable=plain, wrapper_id=id(wrapper))
    skipped(wrapper.__code__)


class _ByNameOnly:
    """Met first by a pickler that copies a function, whose code here is generated as it runs."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> Any:
        raise TypeError(
            f"The decorated function {self._name} can be pickled only by name. Define it at the "
            "top level of a module other than __main__, or decorate it in the worker."
        )


def name_as_stored(wrapper: Any, decorator_globals: dict[str, Any]) -> None:
    """After `g = function(f)` in a module or class, make `g` the name that pickle looks up."""
    attributes = {"_by_name": _ByNameOnly(wrapper.__name__), **dict(vars(wrapper).items())}
    wrapper.__dict__ = _Attributes(attributes)
    frame = sys._getframe(1)
    while frame.f_globals is decorator_globals and frame.f_back:
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    is_body = not frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if not is_body or getattr(sys.modules.get(module), "__dict__", None) is not frame.f_globals:
        return
    code, argument = frame.f_code.co_code, 0
    for place in range(frame.f_lasti + 2, len(code), 2):
        operation, argument = dis.opname[code[place]], argument << 8 | code[place + 1]
        if operation == "STORE_NAME":
            owner = "" if frame.f_locals is frame.f_globals else frame.f_locals.get("__qualname__")
            name = frame.f_code.co_names[argument]
            wrapper.__module__, wrapper.__qualname__ = module, f"{owner}.{name}" if owner else name
            if owner:  # A bound method is pickled by this name.
                wrapper.__name__ = name
        if operation not in ("CACHE", "EXTENDED_ARG"):
            return
