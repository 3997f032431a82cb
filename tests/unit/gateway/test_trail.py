from perdure_contracts.entries import Begin, Cancel, Finish, Invoke, Report, Revert
from perdure_gateway.trail import Trail


def invoke(index, key):
    return Invoke(index=index, key=key, method="m", args="{}", digest="", caller="c")


def revert(index, key):
    return Revert(index=index, to=1, key=key, incarnation="i", by="b", request="r")


def values(trail, *entries):
    return [report.value for report in map(trail.see, entries) if report]


def test_a_schedule_is_followed_into_the_invocation_that_it_makes():
    trail = Trail("k", 2, None)
    other = invoke(3, "other"), Report(invocation=3, value="1"), Finish(invocation=3, outcome="ok")
    assert values(trail, *other, invoke(9, "k"), Report(invocation=9, value="2")) == ["2"]
    assert not trail.over


def test_a_revert_carries_its_invocation_on_and_ends_any_other():
    carried, dropped = Trail("k", 2, None), Trail("queued", 3, None)
    entries = revert(8, "k"), Report(invocation=8, value="1")
    assert (values(carried, *entries), carried.over) == (["1"], False)
    assert (values(dropped, *entries), dropped.over) == ([], True)


def test_a_cancel_ends_only_an_invocation_that_has_not_begun():
    queued, running, resumed = Trail("k", 2, None), Trail("k", 2, None), Trail("k", 2, 5)
    running.see(Begin(invocation=2))
    for trail in (queued, running, resumed):
        trail.see(Cancel(invocation=2, by="b"))
    assert [trail.over for trail in (queued, running, resumed)] == [True, False, False]
