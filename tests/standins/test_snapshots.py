from hypothesis import given
from hypothesis import strategies as st

from proofkit._standins.learning.queries import Filter, Order
from proofkit._standins.learning.snapshots import Timeline

TAG, RANK = ("tag",), ("rank",)
ROWS = st.fixed_dictionaries({TAG: st.sampled_from(["a", "A", 1, True]), RANK: st.sampled_from([None, 1, 2, 3])})
ORDERS = st.builds(Order, st.sampled_from([None, RANK]), st.booleans(), st.sampled_from(["first", "last"]))


@given(
    st.lists(st.tuples(st.sampled_from("123456"), st.none() | ROWS), min_size=5, max_size=30),
    st.lists(ORDERS, max_size=2),
    st.sampled_from(["a", "A", "1", "True"]),
    st.randoms(),
)
def test_the_index_gives_what_sorting_and_filtering_a_copy_gives_at_any_moment(changes, orders, tag, dice):
    timeline, objects, moments = Timeline(), {}, []
    for key, row in changes:
        row = row and {**row, ("id",): key}
        timeline.changes.append((key, row))
        objects = {each: value for each, value in (objects | {key: row}).items() if value}
        moments.append((timeline.now(), list(objects.values())))
    dice.shuffle(moments)
    for snapshot, rows in moments:
        assert snapshot.rows() == rows
        for bound in (Filter(("id",), each) for each in ("is at least", "is over", "is at most", "is under")):
            assert snapshot.in_range(bound, "3") == bound.keep(rows, "3")
        for order in orders:
            rows = order.arrange(rows)
        assert snapshot.having({TAG: tag}, tuple(orders)) == Filter(TAG, "equals").keep(rows, tag)
