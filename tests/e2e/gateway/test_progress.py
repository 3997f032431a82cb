import json

import pytest

from tests.e2e.gateway.mirroring import fresh_name

EVENTS = {"Accept": "text/event-stream"}


def events_of(response):
    """Each event as (name, data, id), as it arrives."""
    assert response.headers["Content-Type"].startswith("text/event-stream")
    rest = b""
    for chunk in response.iter_bytes():
        *blocks, rest = (rest + chunk).split(b"\n\n")
        for block in (block for block in blocks if block != b":"):
            fields = dict(line.split(": ", 1) for line in block.decode().split("\n"))
            yield fields["event"], json.loads(fields["data"]), fields.get("id")


def gist(events):
    return [data["code"] if name == "problem" else data for name, data, _ in events]


def send(web, desk, key, route="invoke/report", **args):
    headers = {"Idempotency-Key": key, "Prefer": "respond-async"}
    assert web.post(f"{desk}/{route}", json=args, headers=headers).status_code == 202


def test_reports_arrive_while_the_method_runs_and_the_result_ends_them(web, desk):
    args = {"values": [{"step": 1}, "a\nb\u2028c"], "gate": "go"}
    with web.stream("POST", f"{desk}/invoke/report", json=args, headers=EVENTS) as response:
        events = events_of(response)
        first = next(events)
        web.post(f"{desk}/complete?promise=go", content="1")
        second, last = events
    logged = [e for e in web.get(f"{desk}/oplog").json()["entries"] if e["kind"] == "progress"]
    assert [first, second] == [("progress", e["value"], str(e["index"])) for e in logged]
    assert gist([first, second]) == args["values"]
    assert last == ("result", "done", None)


def test_a_finished_invocation_gives_only_its_own_reports_from_any_offset(web, desk):
    send(web, desk, "before", values=["other"])
    send(web, desk, "k", values=list(range(250)))
    web.post(f"{desk}/invoke/report", json={"values": ["other"]})
    route = f"{desk}/progress?key=k"
    whole = list(events_of(web.get(route)))
    assert gist(whole) == [*range(250), "done"]
    assert list(events_of(web.get(f"{route}&after={whole[9][2]}"))) == whole[10:]
    # A browser's EventSource keeps the URL as it was, and adds the header.
    resumed = web.get(f"{route}&after={whole[9][2]}", headers={"Last-Event-ID": whole[249][2]})
    assert list(events_of(resumed)) == whole[250:]


def test_a_failure_ends_the_stream_with_its_problem(web, desk):
    args = {"values": [1], "fail": True}
    first, last = events_of(web.post(f"{desk}/invoke/report", json=args, headers=EVENTS))
    assert (first[1], last[0], last[1]["error"]["message"]) == (1, "problem", "It went wrong.")


def test_cancelling_ends_the_stream_of_a_queued_and_of_a_running_invocation(web, desk):
    send(web, desk, "running", values=[1, 2], gate="never")
    send(web, desk, "queued", values=[3])
    for key, before, after in (("queued", [], []), ("running", [1], ["tidying up"])):
        with web.stream("GET", f"{desk}/progress?key={key}") as response:
            events = events_of(response)
            assert [next(events)[1] for _ in before] == before
            web.post(f"{desk}/cancel?key={key}").raise_for_status()
            *reports, last = events
        assert (gist(reports), last[1]["outcome"]) == (after, "cancelled")
    assert gist(events_of(web.get(f"{desk}/progress?key=queued"))) == ["invocation-failed"]


def test_a_scheduled_invocation_is_followed_from_before_it_begins(web, desk):
    web.post(f"{desk}/interrupt")
    send(web, desk, "k", "schedule/report?at=2020-01-01T00:00:00Z", values=[1, 2])
    with web.stream("GET", f"{desk}/progress?key=k") as response:
        web.post(f"{desk}/resume")
        assert gist(events_of(response)) == [1, 2, "done"]


@pytest.mark.parametrize(
    ("method", "route", "code"),
    [("POST", "/cancel?key=k", "invocation-failed"), ("DELETE", "", "not-found")],
)
def test_the_stream_of_a_schedule_ends_when_it_or_its_agent_goes(web, desk, method, route, code):
    send(web, desk, "k", "schedule/report?at=2999-01-01T00:00:00Z", values=[1])
    with web.stream("GET", f"{desk}/progress?key=k") as response:
        web.request(method, desk + route).raise_for_status()
        assert gist(events_of(response)) == [code]


def test_what_is_not_logged_streams_its_result_alone(web, desk):
    assert gist(events_of(web.post(f"{desk}/invoke/read", headers=EVENTS))) == [["x"]]
    temp = f"/v1/apps/desk/agents/Temp/{fresh_name()}/invoke/nap"
    assert gist(events_of(web.post(temp, json={"seconds": 0.2}, headers=EVENTS))) == ["rested"]


def test_what_cannot_be_followed_is_refused_before_any_event(web, desk):
    assert web.get(f"{desk}/progress?key=unknown").status_code == 404
    assert web.get(f"{desk}/progress?key=first&after=-1").status_code == 422
    bad_id = web.get(f"{desk}/progress?key=first", headers={"Last-Event-ID": "x"})
    assert (bad_id.status_code, "Last-Event-ID" in bad_id.text) == (400, True)
