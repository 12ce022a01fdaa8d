from pathlib import Path

import numpy as np
import pytest

from tracing import compat


def test_text_and_bytes_convert_both_ways():
    assert compat.as_bytes("é") == b"\xc3\xa9"
    assert compat.as_bytes("é", "latin-1") == b"\xe9"
    assert type(compat.as_bytes(bytearray(b"a"))) is bytes
    assert compat.as_text(b"\xc3\xa9") == compat.as_str(b"\xe9", "latin-1") == "é"
    assert compat.as_str("é") == "é"


@pytest.mark.parametrize("convert", [compat.as_bytes, compat.as_text, compat.as_str])
def test_other_values_are_refused(convert):
    with pytest.raises(TypeError, match="got int.*as_str_any"):
        convert(3)


def test_as_str_any():
    values = [b"a", np.bytes_(b"b"), "c", 1.5, None]
    assert [compat.as_str_any(value) for value in values] == ["a", "b", "c", "1.5", "None"]


def test_path_to_str_changes_only_paths():
    assert compat.path_to_str(Path("run")) == "run"
    assert [compat.path_to_str(value) for value in ("a", b"a", 3)] == ["a", b"a", 3]
