"""Showing where two values differ."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._evidence.contrast import contrast, contrasted

ORDERS = [{"id": number, "state": "paid", "note": f"order {number} of the day"} for number in range(300)]


def marked(value, other, limit=80):
    text, marks = contrast(value, other, limit)
    return [text[start + 1 : end - 1] for start, end in marks]


@pytest.mark.parametrize(
    ("value", "other", "shown"),
    [
        ("9\u202fam", "9 am", r'"9\u202fam"'),
        ({"id": "a\u200bb"}, {"id": "ab"}, r'{"id": "a\u200bb"}'),
        ("cafe\u0301", "caf\u00e9", r'"cafe\u0301"'),
        ("p\u0430id", "paid", r'"p\u0430id"'),
        ("\u22125", "-5", r'"\u22125"'),
        ("déjà payé", "déjà reçu", '"déjà payé"'),
        ("成功", "失败", '"成功"'),
    ],
)
def test_only_characters_that_would_hide_a_difference_are_escaped(value, other, shown):
    assert contrasted(value, other) == shown


def test_differences_far_apart_are_each_marked_and_those_without_room_are_counted():
    changed = [{**order, "state": "lost"} if order["id"] in (0, 150, 299) else order for order in ORDERS]
    assert marked(changed, ORDERS) == ["lost"] * 3
    assert marked("A" + "x" * 5000 + "B", "C" + "x" * 5000 + "D") == ["A", "B"]
    assert contrasted(changed, ORDERS, 30).endswith("(and 2 more)")


def test_an_item_that_is_missing_is_one_difference():
    assert marked(ORDERS[:70] + ORDERS[71:], ORDERS) == [""]


PARTS = st.lists(st.sampled_from(["a", "b", " ", "\xa0", "«", "…", "\n", "é", "e\u0301", "\U000e0001", "same, " * 3]))


@given(PARTS, PARTS, PARTS, st.integers(24, 120))
def test_two_values_that_differ_never_look_the_same(start, one, other, limit):
    values = "".join(start + one), "".join(start + other)
    shown = contrast(*values, limit), contrast(*values[::-1], limit)
    assert (shown[0].text == shown[1].text) == (values[0] == values[1])
    for text, marks in shown:
        assert len(text) <= limit
        assert text.isprintable()
        assert not marks or text.count("«") == len(marks)
