"""The write plan: what is known of an event in advance, as one function that makes the event.

A plan is called as `plan(append, step, wall_time, *values)`, with a value for each of its slots. It
converts the step and the numbers, frames one record and gives it to `append`, or returns it if
`append` is None. A `wall_time` of None is the present. Nothing is appended unless all went well.

The native form is in `_native/records.c`. Its twin here gives the same bytes.
"""

import functools
import itertools
import math
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tracetype.interrupts import reraise_interrupt
from tracing import _native
from tracing.logs.format import wire
from tracing.logs.format.records import FOOTER, MASK_DELTA, crc32c, extend_crc32c, header, mask
from tracing.summary.arguments import as_step
from tracing.summary.kinds.scalar import as_float, encode_scalar, number_width
from tracing.summary.lenient import parsed_float, truncated_step

Plan = Callable[..., Any]
_MAX_PLANS = 16384


class Slot(NamedTuple):
    """One value of an event. `tag` is only for errors.

    For a number, `text` is a serialized Summary whose last `width` bytes stand for it. Without
    them, the value is a serialized Summary itself.
    """

    tag: str
    text: bytes = b""
    width: int = 0


class Readers(NamedTuple):
    """What converts a step that is not an int, and a number that is not a float."""

    step: Callable[[Any, str], int]
    number: Callable[[Any, str], float]


_STRICT = Readers(as_step, as_float)
_LENIENT = Readers(truncated_step, parsed_float)


def number_slot(tag: str, encode: Callable[..., bytes] = encode_scalar, *options: Any) -> Slot:
    """Return the slot that writes what `encode(tag, number, *options)` would."""
    return Slot(tag, encode(tag, 0.0, *options), number_width(encode, options))


@functools.lru_cache(maxsize=_MAX_PLANS)
def scalar_slot(tag: str) -> Slot:
    """Return the slot of one float32. A recording needs it, and so does its replay."""
    return number_slot(tag)


def make_plan(slots: tuple[Slot, ...], readers: Readers = _STRICT) -> Plan:
    """Return the plan of these slots."""
    if _native.core is None:
        return _python_plan(slots, readers)
    limit = wire.check_event_size, wire.MAX_EVENT_BYTES
    plan: Plan = _native.core.make_plan(slots, *readers, *limit)
    return plan


# The plans of single summary calls.

# By tag. A caller in a hurry may look here before it calls `scalar_plan`.
SCALAR_PLANS: dict[str, Plan] = {}
# The same for `lenient_plan`.
LENIENT_PLANS: dict[str, Plan] = {}


def scalar_plan(tag: str) -> Plan:
    """Return the plan of one float32."""
    if (plan := SCALAR_PLANS.get(tag)) is None:
        if not tag:  # `summary.scalar` gives that name a default, so it must not find it.
            return styled_plan(tag, encode_scalar)
        if len(SCALAR_PLANS) >= _MAX_PLANS:
            SCALAR_PLANS.clear()
        plan = SCALAR_PLANS[tag] = make_plan((scalar_slot(tag),))
    return plan


@functools.lru_cache(maxsize=_MAX_PLANS)
def styled_plan(tag: str, encode: Callable[..., bytes], *options: Any) -> Plan:
    """Return the plan of one `number_slot`."""
    return make_plan((number_slot(tag, encode, *options),))


def lenient_plan(tag: str) -> Plan:
    """Return the plan of one float32, which takes the steps and numbers that PyTorch does."""
    if len(LENIENT_PLANS) >= _MAX_PLANS:
        LENIENT_PLANS.clear()
    plan = LENIENT_PLANS[tag] = lenient_styled_plan(tag, encode_scalar)
    return plan


@functools.lru_cache(maxsize=_MAX_PLANS)
def lenient_styled_plan(tag: str, encode: Callable[..., bytes], *options: Any) -> Plan:
    """Like `lenient_plan`, for any `number_slot`."""
    return make_plan((number_slot(tag, encode, *options),), readers=_LENIENT)


@functools.cache
def encoded_plan() -> Plan:
    """Return the plan of one serialized Summary."""
    return make_plan((Slot("summary"),))


def forget_plans() -> None:
    """Drop the plans of single calls, so that new ones follow a switch of `_native.core`."""
    SCALAR_PLANS.clear()
    LENIENT_PLANS.clear()
    styled_plan.cache_clear()
    lenient_styled_plan.cache_clear()
    encoded_plan.cache_clear()


# The Python twin.

# A step's varint is padded to five bytes, so that a record's length, and with it its header, is
# known in advance. The first byte comes from _STEP_LOW, with the field's key; the other four from
# _STEP_HIGH, where they change once in 128 steps.
_STEP_LOW = [0x8010 | low << 8 for low in range(128)]
_STEP_HIGH: dict[int, int] = {}
_START = struct.Struct("<BdHI")  # The key of wall_time, wall_time, and the two parts of the step.
_CODES = {4: "f", 8: "d"}
_FLOAT32_END = 2.0**128 - 2.0**103  # From here on, a number rounds to an infinity.


def _learn_step(step: int) -> int:
    """Enter `step` in `_STEP_HIGH` and return its entry, or 0 if five bytes cannot hold it."""
    high = step >> 7
    if not 0 <= high < 1 << 28:
        return 0
    if len(_STEP_HIGH) >= 1024:
        _STEP_HIGH.clear()
    groups = high & 0x7F | high << 1 & 0x7F00 | high << 2 & 0x7F0000 | high << 3 & 0x7F000000
    entry = _STEP_HIGH[high] = groups | 0x808080
    return entry


def _event_start(step: int, wall_time: float) -> bytes:
    if high := _STEP_HIGH.get(step >> 7) or _learn_step(step):
        return _START.pack(9, wall_time, _STEP_LOW[step & 127], high)
    return wire.double_field(1, wall_time) + wire.int_field(2, step)


def _format(slot: Slot) -> str:
    return f"{len(slot.text) - slot.width}s{_CODES[slot.width]}"


def _narrowed(number: float, slot: Slot) -> float:
    return number * math.inf if slot.width == 4 and abs(number) >= _FLOAT32_END else number


def _numbers(slots: Sequence[Slot], readers: Readers | None) -> Callable[[Sequence[Any]], bytes]:
    """Return what makes the serialized Summary of numbers; without `readers`, of floats."""
    pack = struct.Struct("<" + "".join(map(_format, slots))).pack
    tags = [slot.tag for slot in slots]
    template: list[Any] = [item for slot in slots for item in (slot.text, 0.0)]

    def summary(values: Sequence[Any]) -> bytes:
        fields = template.copy()
        fields[1::2] = map(readers.number, values, tags) if readers else values
        try:
            return pack(*fields)
        except OverflowError as error:
            reraise_interrupt(error)
            fields[1::2] = map(_narrowed, fields[1::2], slots)
            return pack(*fields)

    return summary


@functools.lru_cache(maxsize=256)
def scalars_encoder(tags: tuple[str, ...]) -> Callable[[Sequence[float]], bytes]:
    """Return what makes the serialized Summary of a Python float for each of these tags."""
    return _numbers([scalar_slot(tag) for tag in tags], None)


@functools.lru_cache(maxsize=256)
def _general_plan(slots: tuple[Slot, ...], readers: Readers = _STRICT) -> Plan:
    """Return the reference: a plan for any slots, step and values."""
    runs, start = [], 0
    for is_number, group in itertools.groupby(slots, lambda slot: slot.width > 0):
        alike = list(group)
        join = _numbers(alike, readers) if is_number else b"".join
        runs.append((join, slice(start, start := start + len(alike))))

    def plan(append: Any, step: Any, wall_time: Any, *values: Any) -> Any:
        step = readers.step(step, slots[0].tag)
        summary = b"".join([join(values[part]) for join, part in runs])
        head = _event_start(step, time.time() if wall_time is None else float(wall_time))
        head += wire.field_header(wire.SUMMARY, len(summary))
        wire.check_event_size(length := len(head) + len(summary))
        checksum = FOOTER.pack(mask(extend_crc32c(crc32c(head), summary)))
        record = b"".join((header(length), head, summary, checksum))
        return record if append is None else append(record)

    return plan


# The usual case of a plan of numbers, unrolled. Multiplying by 2**32 + 1 and shifting is the
# rotation of `records.mask`, in one operation fewer.
_UNROLLED = """
def bind(slots, as_step, as_float, layout, {texts}):
    pack_record, header, {packs} = layout
    def plan(append, step, wall_time, {values}):
        if type(step) is not int:
            step = as_step(step, slots[0].tag)
        {conversions}
        try:
            high = STEP_HIGH[step >> 7]
        except KeyError:
            high = learn_step(step) or None  # Which `pack0` refuses.
        try:
            event = {event}
        except (OverflowError, struct_error) as error:
            reraise_interrupt(error)
        else:
            masked = (crc32c(event) * 0x100000001 >> 15) + {mask_delta} & 0xFFFFFFFF
            if append is None:
                return pack_record(header, event, masked)
            return append(pack_record(header, event, masked))
        return general_plan(slots)(append, step, wall_time, {values})
    return plan
"""
_CONVERSION = "if type(value{0}) is not float: value{0} = as_float(value{0}, slots[{0}].tag)"
_MAX_UNROLLED = 256  # Compiling takes longer than it saves beyond this many values.


def _in_parts(fields: list[str]) -> list[list[str]]:
    """Group values into calls of at most 30 arguments. CPython passes more by way of a list."""
    return [fields[start : start + 13] for start in range(0, len(fields), 13)]


@functools.cache
def _binder(count: int) -> Callable[..., Plan]:
    """Compile the plan of `count` numbers. Its text holds nothing but numbered names."""
    fields = [f"text{i}, value{i}" for i in range(count)]
    start = "9, now() if wall_time is None else wall_time, STEP_LOW[step & 127], high"
    fields[0] = f"{start}, {fields[0]}"
    calls = [f"pack{i}({', '.join(part)})" for i, part in enumerate(_in_parts(fields))]
    source = _UNROLLED.format(
        packs=", ".join(f"pack{i}" for i in range(len(calls))),
        texts=", ".join(f"text{i}" for i in range(count)),
        values=", ".join(f"value{i}" for i in range(count)),
        conversions="\n        ".join(map(_CONVERSION.format, range(count))),
        event=" + ".join(calls) if len(calls) < 3 else f"b''.join(({', '.join(calls)}))",
        mask_delta=MASK_DELTA,
    )
    namespace: dict[str, Any] = {
        "now": time.time,
        "crc32c": crc32c,
        "general_plan": _general_plan,
        "learn_step": _learn_step,
        "struct_error": struct.error,
        "reraise_interrupt": reraise_interrupt,
        "STEP_LOW": _STEP_LOW,
        "STEP_HIGH": _STEP_HIGH,
    }
    exec(compile(source, f"<plan of {count} numbers>", "exec", dont_inherit=True), namespace)
    bind: Callable[..., Plan] = namespace["bind"]
    return bind


@functools.lru_cache(maxsize=256)
def _layout(sizes: tuple[tuple[int, int], ...]) -> tuple[bytes, tuple[Any, ...]]:
    """Return what precedes the first text, and all else that depends only on lengths and widths."""
    summary_size = sum(size for size, _ in sizes)
    opening = wire.field_header(wire.SUMMARY, summary_size)
    heads = [size - width for size, width in sizes]
    heads[0] += len(opening)
    fields = [f"{head}s{_CODES[width]}" for head, (_, width) in zip(heads, sizes, strict=True)]
    fields[0] = _START.format[1:] + fields[0]
    packs = [struct.Struct("<" + "".join(part)).pack for part in _in_parts(fields)]
    size = _START.size + len(opening) + summary_size
    wire.check_event_size(size)
    return opening, (struct.Struct(f"<12s{size}sI").pack, header(size), *packs)


def _python_plan(slots: tuple[Slot, ...], readers: Readers) -> Plan:
    _, texts, widths = zip(*slots, strict=True)
    if len(slots) > _MAX_UNROLLED or 0 in widths:
        return _general_plan(slots, readers)
    opening, layout = _layout(tuple(zip(map(len, texts), widths, strict=True)))
    return _binder(len(slots))(slots, *readers, layout, opening + texts[0], *texts[1:])
