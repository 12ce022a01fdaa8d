"""The steps of the native call that makes a replay's standing guards."""

import enum
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tracing import _native

# The native call has room for 1,024 values, and one node adds a few.
_MAX_PLACES = 1_000
_COMPUTED = object()


class Do(enum.IntEnum):
    """What a step does with its operands. `standing.c` has the same numbers."""

    KEEP = 0  # Gives the first as it is.
    MEMBER = 1  # Reads it through a built-in descriptor.
    NAMES = 2  # Gives the dict of an object or a class.
    ITEM = 3  # Indexes a dict or a tuple.
    LOOKUP = 4  # Finds a name in those of a tuple of classes that can change.
    UNDEFINED = 5  # Requires that there is none to find.
    LACKS = 6  # Requires that a dict lacks a key.
    HOLDS = 7  # Requires that a function has an object where a sample has its own.


@dataclass(eq=False, slots=True)
class Place:
    """A value of the native call: a constant, a weak reference's object or a step's result."""

    given: Any = _COMPUTED
    # What the value must be, and what class it must have.
    same: "Place | None" = None
    cls: "Place | None" = None


def _sample() -> None:
    """Show the native call where a function keeps its parts."""


FUNCTION_PARTS = {name: (_sample, getattr(_sample, name)) for name in ("__code__", "__globals__")}


class Program:
    """Collects the steps, and makes an equal one only once."""

    def __init__(self) -> None:
        self._constants: dict[int, Place] = {}
        self._referents: dict[int, Place] = {}
        self._steps: dict[tuple[Do, Place, Place, Place | None], Place] = {}

    def __len__(self) -> int:
        return len(self._constants) + len(self._referents) + len(self._steps)

    @property
    def is_full(self) -> bool:
        """Whether it is time to stop adding steps."""
        return len(self) > _MAX_PLACES

    def constant(self, value: Any) -> Place:
        """Return the place of a value that is held for good."""
        return self._constants.setdefault(id(value), Place(value))

    def referent(self, reference: weakref.ref[Any]) -> Place:
        """Return the place of a weak reference's object, which is None once that has died."""
        return self._referents.setdefault(id(reference), Place(reference))

    def class_at(self, place: Place | None) -> type | None:
        """Return the class that a constant or a referent is, if it is one."""
        found: Any = place and place.given
        if place is not None and self._referents.get(id(found)) is place:
            found = place.given()
        return found if issubclass(type(found), type) else None

    def step(self, do: Do, a: Place, b: Any = None, same: Place | None = None) -> Place:
        """Add a step whose second operand is a constant."""
        return self._steps.setdefault((do, a, self.constant(b), same), Place(same=same))

    def require_same(self, place: Place, value: Any) -> None:
        """Require that a place holds this very constant."""
        if place.given is _COMPUTED and place.same is None:
            place.same = self.constant(value)
        elif place.same is not self.constant(value):
            self.step(Do.KEEP, place, same=self.constant(value))

    def require_class(self, place: Place, cls: Place) -> None:
        """Require that a place holds a value of exactly the class at another."""
        if place.given is not _COMPUTED or place.cls not in (None, cls):
            place = self.step(Do.KEEP, place, cls.given)
        place.cls = cls

    def require_part(self, function: Place, name: str, value: Any) -> None:
        """Require that a place holds a function with this very code, or these very globals."""
        self.step(Do.HOLDS, function, FUNCTION_PARTS[name], self.constant(value))

    def compiled(self, outputs: list[Place]) -> Callable[[], Any]:
        """Return the function. It gives a bool; or, with `outputs`, that and their values."""
        constants, referents = self._constants.values(), self._referents.values()
        places = (None, *constants, *referents, *self._steps.values())
        at = {place: index for index, place in enumerate(places, -1)}
        made: Callable[[], Any] = _native.core.standing(
            tuple([place.given for place in constants]),
            tuple([place.given for place in referents]),
            tuple(
                [
                    (do, at[a], at[b], at[result.same], at[result.cls])
                    for (do, a, b, _), result in self._steps.items()
                ]
            ),
            tuple([at[place] for place in outputs]),
        )
        return made
