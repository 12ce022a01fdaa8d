"""The form in which a library's operations are listed. What has no row runs plain."""

from collections.abc import Callable
from typing import Any

import attrs

ANY = 1 << 16


def words(text: str) -> frozenset[str]:
    """Return the names in a text, in which white space separates them."""
    return frozenset(text.split())


@attrs.frozen(eq=False)
class Footprint:
    """What a call reads of its arguments: the items of containers, and these attributes."""

    attributes: frozenset[str] = attrs.field(converter=words)
    # The classes of container that it can come upon.
    containers: tuple[type, ...] = ()
    # Whether it goes on into the objects that its argument holds.
    deep: bool = False
    # What lists all that it comes upon, where that is quicker than to look for it.
    parts: Callable[[Any], Any] | None = None


@attrs.frozen(eq=False)
class Operation:
    """One function, method or attribute that a trace may repeat.

    A function's `role` chooses the rule that records it:

    - `pure`: the result depends on the arguments alone, and nothing is changed.
    - `clock`: it changes nothing, but gives another answer each time.
    - `reader`: it looks into an object, and changes nothing.
    - `walker`: it takes nested containers and objects apart, or puts them together.
    - `tree_map`, `tree_map_with_path`, `tree_reduce`: it calls a function on the leaves of those.
    - `mode`: it makes a `with` block that changes how the calls inside it compute.
    - `module setter`: it is how a PyTorch module stores an attribute.
    - `output`: it shows its arguments to someone, and returns None.
    - `transparent`: it uses its arguments through special methods alone.

    A member is a pure `method`, a `changing` method, an `attribute`, or an `optional attribute`,
    which may be None at one call and an array at the next.
    """

    # A function's module. For a member, the library or the class of container that has it.
    home: str
    path: str
    role: str
    # If it may be saved: the most arguments by position that a file may give it. Files may come
    # from strangers, so it must not call an argument, open a file or give uninitialised memory,
    # and the number must stop short of an argument that it writes to. Never take this away.
    saved: int | None = None
    # Its array shares no memory with anything, so that array may be changed in place.
    fresh: bool = False
    # After this many arguments by position comes an option that makes it write to an argument.
    options_after: int = ANY
    # Its first argument may be any iterable, which it reads to its end.
    consumes: bool = False
    # It makes text, which is likely to differ at each call.
    formats: bool = False
    # A method of this name changes its object in another library.
    disputed: bool = False
    # What a reader or an output looks at. Without one, it may look at anything.
    footprint: Footprint | None = None
    # The name in a saved function, if that is not its home and its path.
    stored_as: str = ""

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition(".")[2]

    @property
    def stored_name(self) -> str:
        """What a saved function calls a function."""
        return self.stored_as or f"{self.home}.{self.path}".removeprefix("builtins.")


def rows(home: str, role: str, paths: str, **traits: Any) -> list[Operation]:
    """Return a row for each path in a text. The `traits` are fields of `Operation`."""
    return [Operation(home, path, role, **traits) for path in paths.split()]
