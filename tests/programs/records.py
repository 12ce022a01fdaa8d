"""Classes that programs use and never change, so both runs can share them."""

import dataclasses
import enum
from typing import Any, NamedTuple


class Mode(enum.Enum):
    TRAIN = "train"
    EVAL = "eval"


class Point(NamedTuple):
    u: Any
    v: Any


@dataclasses.dataclass
class Record:
    loss: Any
    w: Any


class Slotted:
    __slots__ = ("v",)

    def __init__(self, v):
        self.v = v


class Failure(Exception):
    pass
