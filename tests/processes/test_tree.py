"""Who counts as ours, on made-up process tables. Nothing here sends a signal."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._processes.standalone import table, tree
from proofkit._processes.standalone.table import Process
from proofkit._processes.standalone.tree import Tree

BASE = 10**9  # above every real pid


def process(pid, parent, group, start="1"):
    return Process(pid, parent, group, start, exiting=False, dead=False)


INIT = process(1, 0, 0)
SHELL = process(BASE + 2, 1, BASE + 2)
OURS = process(BASE + 10, SHELL.pid, BASE + 10)


def living(known, *listed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "everything", lambda: [INIT, SHELL, *listed])
        return Tree((each.pid, each.start) for each in known).living()


def test_descendants_and_orphans_in_our_groups_are_ours():
    child = process(BASE + 11, OURS.pid, BASE + 11)
    orphans = [process(BASE + 12, 1, OURS.group), process(BASE + 13, 1, child.group)]
    assert living([OURS], OURS, child, *orphans) == [each.pid for each in (OURS, child, *orphans)]


def test_stranger_with_a_members_old_pid_is_not_ours_nor_is_its_family():
    assert living([OURS], OURS._replace(start="2"), process(BASE + 11, OURS.pid, OURS.group)) == []


@pytest.mark.parametrize("group", [-1, 0, 1, SHELL.group])
def test_group_that_no_member_founded_is_not_followed(group):
    stranger = process(BASE + 20, SHELL.pid, group)
    assert living([OURS], OURS._replace(group=group), stranger) == [OURS.pid]


@pytest.mark.parametrize("seen", [[False, True], [True, False, True], [True, True, False, True, False, True]])
def test_member_that_a_listing_missed_is_killed_and_not_reported(seen):
    listings, killed = iter(seen), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "everything", lambda: [OURS] if next(listings, False) else [])
        patch.setattr(tree, "os", SimpleNamespace(getpid=lambda: 0, kill=lambda pid, _: killed.append(pid)))
        assert Tree([(OURS.pid, OURS.start)]).end() == []
    assert killed == [OURS.pid] * sum(seen)


def test_init_is_never_ours_even_if_a_list_says_so():
    assert living([INIT], OURS) == []


@given(st.data())
def test_no_stranger_is_ever_reached(data):
    strangers, family = [INIT, SHELL], [OURS]
    for pid in range(BASE + 100, BASE + 120):
        kin = data.draw(st.sampled_from([strangers, family]))
        parent = data.draw(st.sampled_from(kin))
        group = data.draw(st.sampled_from([pid, parent.group, 0, -1]))
        kin.append(process(pid, data.draw(st.sampled_from([parent.pid, 1, 0])), group))
    known = data.draw(st.lists(st.sampled_from(family), min_size=1))
    assert {each.pid for each in known} <= set(living(known, *strangers, *family)) <= {each.pid for each in family}
