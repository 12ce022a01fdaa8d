"""Builds the rule sets that decorated and loaded functions are given."""

from tracing.engine.compile.passes import keep_lists
from tracing.engine.compile.reductions import fusion
from tracing.engine.compile.shortcuts.dispatches import merge_dispatches
from tracing.engine.compile.shortcuts.loggers import shorten_logging
from tracing.engine.compile.shortcuts.numbers import shorten_numbers
from tracing.engine.compile.shortcuts.operands import shorten_operands
from tracing.engine.rules import (
    attributes,
    builtins,
    calls,
    containers,
    models,
    operators,
    text,
    trees,
)
from tracing.engine.ruleset import RuleSet
from tracing.engine.saved import ops
from tracing.summary_rules import recording, saving

_RECORDING = attributes.RULES | builtins.RULES | calls.RULES | containers.RULES | operators.RULES
_RECORDING |= models.RULES | text.RULES
_COMMON = _RECORDING | trees.RULES | ops.RULES | recording.RULES | saving.RULES
_COMMON |= RuleSet(rewrites=[keep_lists, shorten_logging])
_SHORTCUTS = RuleSet(rewrites=[merge_dispatches, shorten_numbers])
# Last, since the others see through the operators that it hides.
_OPERANDS = RuleSet(rewrites=[shorten_operands])
# A request costs more than a shortcut, unless it takes all of an array's reductions.
RULES = _COMMON | _SHORTCUTS | fusion.EXACT | _OPERANDS
FUSING_RULES = _COMMON | fusion.FUSED | _SHORTCUTS | _OPERANDS
