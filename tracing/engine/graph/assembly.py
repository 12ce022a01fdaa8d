"""Takes a code object apart into steps that can be edited, and puts it together again."""

import dis
import itertools
from collections.abc import Iterable
from types import CodeType

import attrs

_EXTENDED_ARG = dis.opmap["EXTENDED_ARG"]
# An entry of a line table that has a line and no columns. Its low bits count up to 8 instructions.
_LINE_ONLY = 0b1110_1000


@attrs.define(eq=False)
class Step:
    """One instruction. A jump and a handler name the step that they lead to."""

    name: str
    arg: int = 0
    # How many units of inline cache follow it.
    caches: int = 0
    line: int = 0
    # What `dis` makes of the argument.
    meaning: str = ""
    target: "Step | None" = None
    # Where an exception goes, and the table's number for the stack's depth there.
    handler: "tuple[Step, int] | None" = None


def disassemble(code: CodeType) -> list[Step]:
    """Return the steps of a code object."""
    listing = dis.Bytecode(code)
    instructions = list(listing)
    ends = [each.offset for each in instructions[1:]] + [len(code.co_code)]
    steps: list[Step] = []
    by_offset: dict[int, Step] = {}
    jumps, prefixes, line = [], [], code.co_firstlineno
    for each, end in zip(instructions, ends, strict=True):
        prefixes.append(each.offset)
        if each.opcode != _EXTENDED_ARG:
            line = (each.positions and each.positions.lineno) or line
            step = Step(each.opname, each.arg or 0, (end - each.offset) // 2 - 1, line)
            step.meaning = each.argval if type(each.argval) is str else each.argrepr
            steps.append(step)
            by_offset.update(dict.fromkeys(prefixes, step))
            prefixes.clear()
            jumps += [(step, each.argval)] if each.opcode in dis.hasjrel else []
    for step, offset in jumps:
        step.target = by_offset[offset]
    for entry in listing.exception_entries:  # type: ignore[attr-defined]
        for offset in by_offset.keys() & range(entry.start, entry.end, 2):
            by_offset[offset].handler = by_offset[entry.target], entry.depth << 1 | entry.lasti
    return steps


def _size(step: Step) -> int:
    return max((step.arg.bit_length() + 7) // 8, 1) + step.caches


def _lay_out(steps: list[Step]) -> dict[Step, range]:
    """Give each step its code units, and each jump its argument. A longer jump moves the rest."""
    for step in steps:
        step.arg = 0 if step.target else step.arg
    while True:
        sizes = list(map(_size, steps))
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        places = {step: range(*ends) for step, ends in zip(steps, bounds, strict=True)}
        for step in steps:
            if step.target:
                step.arg = abs(places[step.target].start - places[step].stop)
        if sizes == list(map(_size, steps)):
            return places


def line_table(runs: Iterable[tuple[int, int]], first: int) -> bytes:
    """Return the table for runs of (code units, line), in a function that starts at `first`."""
    table: list[int] = []
    for units, line in runs:
        if not units:
            continue
        change, first = line - first, line
        number = -change << 1 | 1 if change < 0 else change << 1
        # The entry that changes the line takes what is left over by those of eight units each.
        more, rest = divmod(units - 1, 8)
        table.append(_LINE_ONLY | rest)
        while number >= 64:
            table.append(64 | number & 63)
            number >>= 6
        table.append(number)
        table += (_LINE_ONLY | 7, 0) * more
    return bytes(table)


def _exception_table(places: dict[Step, range]) -> bytes:
    table: list[int] = []
    for handler, group in itertools.groupby(places, lambda step: step.handler):
        if handler:
            run, first = [places[step] for step in group], len(table)
            start, target = run[0].start, places[handler[0]].start
            for number in (start, run[-1].stop - start, target, handler[1]):
                shifts = range(max(number.bit_length() - 1, 0) // 6 * 6, -1, -6)
                table += [number >> shift & 63 | (64 if shift else 0) for shift in shifts]
            table[first] |= 128
    return bytes(table)


def assemble(
    code: CodeType, steps: list[Step], constants: list[object], more_stack: int
) -> tuple[CodeType, dict[Step, range]]:
    """Return a copy of a code object with these steps, and the code units that each one has."""
    places = _lay_out(steps)
    raw = bytearray()
    for step, place in places.items():
        *high, low = step.arg.to_bytes(len(place) - step.caches)
        for byte in high:
            raw += bytes((_EXTENDED_ARG, byte))
        raw += bytes((dis.opmap[step.name], low)) + bytes(2 * step.caches)
    runs = [(len(place), step.line) for step, place in places.items()]
    new = code.replace(
        co_code=bytes(raw),
        co_consts=tuple(constants),
        co_stacksize=code.co_stacksize + more_stack,
        co_linetable=line_table(runs, code.co_firstlineno),
        co_exceptiontable=_exception_table(places),
    )
    return new, places
