"""Where in the traced code a recording is, as its frames tell."""

import dis
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tracing.engine.errors import Site
from tracing.engine.graph.frames import relay_at
from tracing.frameworks.packages import package_of

_STDLIB = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_POP_TOP = bytes([dis.opmap["POP_TOP"]])


class TracedNames(dict[str, Any]):
    """The class of an entered function's globals, by which its frames are recognised."""

    # The `__name__` in the real globals.
    module = ""
    is_ours = False

    def __init__(self) -> None:
        super().__init__()
        # By the id of a code object, and the offset in it.
        self.spots: dict[tuple[int, int], Spot] = {}


def site_of(frame: FrameType, line: int | None = None) -> Site:
    """Return where an entered function's frame is."""
    code, module = frame.f_code, getattr(frame.f_globals, "module", "")
    return Site(code.co_filename, line or frame.f_lineno or 0, code.co_name, module)


def looks_installed(site: Site) -> bool:
    """Guess that a line is not the user's to edit. This only chooses the line that we blame."""
    file = site.file
    return package_of(site.module) == "tracing" or file.startswith(_STDLIB) or "-packages" in file


class Spot:
    """One instruction of entered code. A loop comes back to it, so it is looked at once."""

    __slots__ = ("_code", "discards", "is_ours", "is_users", "loads_method", "relay", "site")

    def __init__(self, start: Site, frame: FrameType | None) -> None:
        self._code = frame and frame.f_code  # Which keeps its id its own.
        self.site = site_of(frame) if frame else start
        # Calls its first argument from the site.
        self.relay = relay_at(self.site)
        self.is_ours = bool(frame and getattr(frame.f_globals, "is_ours", False))
        self.is_users = self.site.file == start.file or not looks_installed(self.site)
        ahead = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 40] if frame else bytes(2)
        # Whether its result is dropped at once, and whether it reads an attribute only to call it.
        self.discards = ahead[2::2].lstrip(b"\0")[:1] == _POP_TOP
        if sys.version_info < (3, 12):
            self.loads_method = ahead[0] == dis.opmap["LOAD_METHOD"]
        else:
            self.loads_method = ahead[0] == dis.opmap["LOAD_ATTR"] and bool(ahead[1] & 1)


class Stack:
    """The entered frames of one recording, which lie above its `outer_frame`."""

    def __init__(self, start: Site) -> None:
        self.start = start
        self.outer_frame: FrameType | None = None
        # By a code's id, the units that a `try` covers; and how many `suppress` blocks are open.
        self.in_try: dict[int, set[int]] = {}
        self.suppressing = 0
        self._outside = Spot(start, None)

    def _entered(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self.outer_frame:
            if type(frame.f_globals) is not dict and isinstance(frame.f_globals, TracedNames):
                yield frame
            frame = frame.f_back

    def spot(self, frame: FrameType | None = None) -> Spot:
        """Return the instruction that the innermost entered code is running, or that a frame is."""
        frame, outer = frame or sys._getframe(2), self.outer_frame
        while frame is not None and frame is not outer:
            names = frame.f_globals
            if type(names) is not dict and isinstance(names, TracedNames):
                key = id(frame.f_code), frame.f_lasti
                return names.spots.get(key) or names.spots.setdefault(key, Spot(self.start, frame))
            frame = frame.f_back
        return self._outside

    def origin(self) -> Spot:
        """Return where the plain function would make the call that we are at."""
        spots = map(self.spot, self._entered())
        return next((spot for spot in spots if not spot.is_ours), self._outside)

    def place(self) -> tuple[Site, FrameType | None]:
        """Find the user's innermost line, and the library function that it is calling, if any."""
        outer = inner = None
        for frame in self._entered():
            outer, inner = frame, outer
            if self.spot(frame).is_users:
                break
        return self.spot(outer).site if outer else self.start, inner

    def site(self) -> Site:
        """Return the user's line that is running."""
        spot = self.spot()
        return spot.site if spot.is_users else self.place()[0]

    def is_trying(self) -> bool:
        """Tell whether an exception here would meet an `except`, a `finally` or a `suppress`."""
        if self.suppressing or not self.in_try:
            return self.suppressing > 0
        return any(f.f_lasti // 2 in self.in_try.get(id(f.f_code), ()) for f in self._entered())
