import httpx
import pytest

import perdure
from perdure.testing import Diverged, NotCrashProof
from tests.unit.testing.shop import shop


@pytest.fixture
def app(perdure_app):
    return perdure_app("shop")


async def test_the_parcel_example_is_cut_once_wherever_it_is_killed(perdure_app):
    async def scenario(app):
        return await app.invoke("ParcelAgent/p1", "run")

    report = await perdure_app("examples/parcel").crash_everywhere(scenario)
    assert report["cuts"] == 1
    assert report["attacks"]["write"] == "PermissionError: EACCES"


async def test_files_sleeps_randomness_and_snapshots_survive_every_crash(app):
    runs = []

    async def scenario(app):
        runs.append(app)
        await app.invoke("Order/a", "note", {"text": "first"})
        await app.invoke("Order/a", "fulfil")
        return await app.invoke("Order/a", "read_notes"), app.files("Order/a")

    notes, files = await app.crash_everywhere(scenario)
    assert (len(notes), files["/workspace/ledger"]) == (2, b"stamp\n")
    assert len(runs) > 15


async def test_calls_between_agents_promises_and_http_survive_every_crash(app):
    async def scenario(app):
        key = await app.send("Order/a", "approval")
        await app.complete("Order/a", "approved", True)
        assert await app.invoke("Order/a", "ask", {"ring": ["b", "c"]}) == "the end"
        price = await app.invoke("Buyer/b", "get", {"url": "https://prices.example"})
        return await app.result("Order/a", key), price

    app.fake_http(lambda _: httpx.Response(200, json={"tea": 3}))
    assert await app.crash_everywhere(scenario) == (True, {"tea": 3})


def paying(key_of):
    async def scenario(app):
        ledger = {}

        def charge(cents):
            ledger[key_of(ledger)] = cents
            return {"cents": cents}

        app.fake(shop.charge, charge)
        await app.agent(shop.Order, "a").pay(100)
        return sum(ledger.values())

    return scenario


async def test_a_tool_that_is_not_idempotent_is_caught(app):
    assert await app.crash_everywhere(paying(lambda _: perdure.idempotency_key())) == 100
    with pytest.raises(NotCrashProof) as caught:
        await app.crash_everywhere(paying(len))
    first, *differences = str(caught.value).splitlines()
    assert first.startswith("Order/a was killed after charge ran, and before its result was logged")
    assert differences == ["-The scenario returned 100", "+The scenario returned 200"]


async def test_an_at_most_once_tool_never_runs_twice_and_may_be_unknown(app):
    seen = set()

    async def scenario(app):
        sent = []
        app.fake(shop.wire, lambda: sent.append(1) or "sent")
        await app.send("Order/a", "use", {"tool": "wire", "args": {}})
        seen.add((app.calls()[0].outcome, len(sent)))

    await app.crash_everywhere(scenario, compare=False)
    assert seen == {("ok", 1), ("unknown", 0), ("unknown", 1)}
    with pytest.raises(NotCrashProof, match="OutcomeUnknown"):
        await app.crash_everywhere(scenario)


async def test_code_that_diverges_is_caught_with_its_line(app_of):
    code = """
        import itertools

        tickets = itertools.count()

        @perdure.tool
        async def book(ticket: int) -> None: ...

        @perdure.agent
        class Desk:
            async def run(self) -> None:
                await book(next(tickets))
    """
    app = app_of(code, "agents: {Desk: {tools: {book: {}}}}")
    app.fake("book", lambda ticket: None)
    with pytest.raises(NotCrashProof, match="differ even with no crash"):
        await app.crash_everywhere(lambda app: app.invoke("Desk/d", "run"))
    with pytest.raises(NotCrashProof, match=r"(?s)has diverged.*await book\(next") as caught:
        await app.crash_everywhere(lambda app: app.invoke("Desk/d", "run"), compare=False)
    assert isinstance(caught.value.__cause__, Diverged)


SAVING = """
    @perdure.agent(snapshot=perdure.Snapshot.every(1))
    class Till:
        total = sales = 0

        async def sell(self, cents: int) -> list[int]:
            self.total, self.sales = self.total + cents, self.sales + 1
            return [self.total, self.sales]

        @perdure.save
        def save(self):
            return bytes([self.total, self.sales])

        @perdure.load
        def load(self, data, version):
            {}
"""


async def selling(app):
    for cents in (3, 4):
        await app.invoke("Till/t", "sell", {"cents": cents})


@pytest.mark.parametrize(
    ("load", "said"),
    [
        ("self.total = data[0]", r"(?s)\(snapshot\).*-Till/t: .* gave \[7,2\].*\+.* gave \[7,1\]"),
        ("self.total = data[2]", "cannot read its own snapshot. IndexError"),
    ],
)
async def test_a_snapshot_format_that_loses_state_is_caught(app_of, load, said):
    await app_of(SAVING.format("self.total, self.sales = data"), name="ok").crash_everywhere(
        selling
    )
    with pytest.raises(NotCrashProof, match=said):
        await app_of(SAVING.format(load)).crash_everywhere(selling)


async def test_a_snapshot_that_cannot_be_taken_is_a_warning(app_of):
    with pytest.warns(RuntimeWarning, match="No snapshot was taken. ValueError"):
        await app_of(SAVING.format("pass")).invoke("Till/t", "sell", {"cents": 300})


async def test_a_scenario_that_uses_the_wrong_app_cannot_pass(app):
    with pytest.raises(NotCrashProof, match="nothing to kill"):
        await app.crash_everywhere(lambda _: app.invoke("Order/a", "env"))


async def test_a_ring_of_calls_is_reported_the_same_wherever_it_is_killed(app):
    async def scenario(app):
        try:
            return await app.invoke("Order/a", "ask", {"ring": ["b", "a"]})
        except perdure.InvocationFailed as failure:
            return str(failure)

    assert "wait for each other" in await app.crash_everywhere(scenario)
