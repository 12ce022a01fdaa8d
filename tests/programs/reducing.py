"""Shrinks a program for as long as its two runs still differ in the same way."""

import ast
import dataclasses

from tests.programs import prelude
from tests.programs.running import compare

USUAL = {f"{place} = {usual}" for place, (usual, _) in prelude.PLACES.items()}


def _smaller_bodies(body):
    """Yield the body with one statement dropped, or one node replaced by a part of it."""
    tree = ast.parse(body)
    for node in list(ast.walk(tree)):
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.expr):
                options = _parts(value)
            elif isinstance(value, list):
                options = [
                    [*value[:i], *instead, *value[i + 1 :]]
                    for i, item in enumerate(value)
                    if isinstance(item, ast.stmt | ast.expr)
                    for instead in _replacements(item)
                ]
            else:
                continue
            for option in options:
                setattr(node, field, option)
                try:
                    yield ast.unparse(tree)
                except (ValueError, AttributeError):
                    continue  # Not a tree that Python could have parsed.
            setattr(node, field, value)


def _parts(node):
    parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    return [*parts, ast.Constant(1)] if parts else []


def _replacements(node):
    if isinstance(node, ast.expr):
        return [[], *[[part] for part in _parts(node)]]
    return [[], *filter(None, [getattr(node, "body", None), getattr(node, "orelse", None)])]


def oddities(program):
    """List the changes that are not a place's usual value."""
    return sorted({line for lines in program.changes for line in lines} - USUAL)


def _without(program, line):
    place = line.split(" = ")[0]
    instead = f"{place} = {prelude.PLACES[place][0]}" if place in prelude.PLACES else "pass"
    changes = [[instead if text == line else text for text in lines] for lines in program.changes]
    changes = tuple(tuple(text for text in lines if text != "pass") for lines in changes)
    return dataclasses.replace(program, changes=changes)


def _candidates(program):
    if program.form != "function":
        yield dataclasses.replace(program, form="function")
    for body in _smaller_bodies(program.body):
        yield dataclasses.replace(program, body=body)
    for line in oddities(program):
        yield _without(program, line)


def _sign(found):
    errors = [side and side[0] for side in (found.plain, found.decorated)]
    return found.aspect, found.aspect == "exception" and errors


def reduce(program, found):
    """Return a smallest program with this disagreement, and its own."""
    shrinking = True
    while shrinking:
        shrinking = False
        program = dataclasses.replace(program, changes=program.changes[: found.call + 1])
        for candidate in _candidates(program):
            try:
                other = compare(candidate).disagreement
            except SyntaxError:
                continue
            if other and _sign(other) == _sign(found):
                program, found, shrinking = candidate, other, True
                break
    return program, found
