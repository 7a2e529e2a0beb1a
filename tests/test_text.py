"""Typed numbers, and file names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blora_core.values.text import decimals, file_name


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("0,8", "0.8"),
        ("1,2", "1.2"),
        ("0,8; 1,2", "0.8 1.2"),
        ("0,8, 1", "0.8 1"),
        ("0.4,0.6", "0.4 0.6"),
        ("1, 2,", "1 2"),
        ("0,1,2", "0 1 2"),
    ],
)
def test_a_decimal_comma_makes_one_number(typed, meant):
    assert decimals(typed) == meant.split()


@given(st.text())
def test_any_text_makes_a_harmless_file_name(text):
    name = file_name(text)

    assert len(name.encode()) <= 50
    assert not set(name) & set('/\\:*?"<>|\0 ')
    assert not name.startswith((".", "-"))
