import pytest

from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_guard import doctor
from perdure_guard.install.plan import Installed
from perdure_guard.proxies.sightings import Sighting, ToolUse
from perdure_guard.survey import lookout
from perdure_guard.survey.quiet import Heard, Marks, Seen, Tally
from perdure_guard.survey.transcripts import FORMATS, Transcripts
from tests.support.clients import Claude
from tests.support.transcripts import write_transcript

MINUTE = 60 * SECOND


def ran(at, session="a", client="codex", seconds=1):
    return Seen(client, session, at, at + seconds * SECOND, "transcript")


def test_a_report_that_lags_behind_its_transcript_raises_nothing():
    tally = Tally(Marks())
    tally.see(ran(MINUTE, seconds=600), 12 * MINUTE)
    tally.review(12 * MINUTE + SECOND)
    tally.hear(Heard("codex", "a", 5 * MINUTE))
    tally.review(13 * MINUTE)
    assert tally.marks.clients == {}


def test_a_sound_session_neither_hides_a_quiet_one_nor_clears_it_but_a_new_one_does():
    tally = Tally(Marks())
    tally.hear(Heard("codex", "sound", MINUTE))
    tally.see(ran(MINUTE), MINUTE)
    tally.hear(Heard("codex", "sound", 2 * MINUTE))
    tally.hear(Heard("gemini", "other", 2 * MINUTE))
    tally.review(3 * MINUTE)
    assert list(tally.marks.clients) == ["codex"]
    tally.hear(Heard("codex", "new", 4 * MINUTE))
    tally.review(5 * MINUTE)
    assert tally.marks.clients == {}


def test_hooks_that_stop_in_the_middle_of_a_session_are_noticed_and_the_mark_expires():
    tally = Tally(Marks())
    tally.hear(Heard("codex", "a", MINUTE))
    for minute in (1, 2, 3):
        tally.see(ran(minute * MINUTE), minute * MINUTE)
    tally.review(4 * MINUTE)
    assert tally.marks.clients["codex"].tools == 2
    tally.review((limits.QUIET_DAYS + 1) * 1440 * MINUTE)
    assert tally.marks.clients == {}


@pytest.mark.parametrize("client", FORMATS)
def test_a_transcript_gives_each_new_tool_once_whatever_else_it_holds(home, tmp_path, client):
    start = now()
    file = write_transcript(tmp_path, client, "s", start - MINUTE)
    transcripts = Transcripts(home, client, start)
    assert transcripts.news() == []
    with file.open("ab") as opened:
        opened.write(b'\xff{\n[]\nnull\n{"message": {"content": "hi"}, "payload": 1, "data": 2}\n')
        opened.write(b"[" * 100_000 + b"\n")
    whole = write_transcript(tmp_path, client, "s", start + SECOND).read_bytes()
    file.write_bytes(whole[:-20])
    found = transcripts.news()
    file.write_bytes(whole)
    found += transcripts.news() + transcripts.news()
    assert [(each.session, round(each.ended_at - start, -3)) for each in found] == [("s", SECOND)]


@pytest.mark.parametrize("client", ["antigravity", "claude-code", "copilot", "gemini"])
def test_a_call_that_failed_is_no_evidence(home, tmp_path, client):
    write_transcript(tmp_path, client, "s", now(), failed=True)
    assert Transcripts(home, client, 0).news() == []


def test_a_line_that_is_too_long_is_passed_over(home, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TRANSCRIPT_BYTES", 1000)
    transcripts = Transcripts(home, "claude-code", 0)
    file = write_transcript(tmp_path, "claude-code", "s", now())
    assert len(transcripts.news()) == 1
    file.write_bytes(file.read_bytes() + b"x" * 2500 + b"\n")
    write_transcript(tmp_path, "claude-code", "s", now())
    assert sum(len(transcripts.news()) for _ in range(5)) == 1


@pytest.fixture
async def watching(hooks, home, monkeypatch):
    monkeypatch.setattr(limits, "QUIET_SLACK_SECONDS", 0)
    home.write(home.installed, Installed(clients=["claude-code"]).model_dump_json().encode())
    return lookout.Lookout(hooks.gate)


async def test_doctor_names_the_fix_until_a_hook_is_heard_again(watching, hooks, home, tmp_path):
    def quiet():
        return [each for each in doctor.doctor(home) if each.name == "inline enforcement"]

    write_transcript(tmp_path, "claude-code", "s", now(), tool="TodoWrite")
    write_transcript(tmp_path, "codex", "not-wired", now())
    await watching.look()
    assert quiet() == []
    for _ in range(2):
        write_transcript(tmp_path, "claude-code", "s", now())
        await watching.look()
    [finding] = quiet()
    assert (finding.grade, "2 tools" in finding.detail) == ("failed", True)
    assert "perdure guard install claude-code" in finding.fix

    restarted = lookout.Lookout(hooks.gate)
    await hooks.said(Claude(), Claude().call("s", "shell", "ls"))
    await hooks.gate.inbox.flush()
    await restarted.look()
    assert quiet() == []
    alerts = [each["action"] for each in await hooks.record("alert")]
    assert alerts == ["enforcement-quiet", "enforcement-heard"]


@pytest.mark.parametrize(
    ("client", "is_hooked", "marked"),
    [("claude-code", False, 1), ("claude-code", True, 0), ("", False, 1), ("my-app", False, 0)],
)
async def test_proxied_traffic_is_evidence_too(watching, hooks, home, client, is_hooked, marked):
    use = ToolUse("t1", "Bash", {"command": "ls"}, now())
    if is_hooked:
        await hooks.said(Claude(), Claude().call("s", "shell", "ls"))
        await hooks.gate.inbox.flush()
    watching.watch(Sighting(client, "anthropic", now(), (), (use,)))
    await watching.look()
    assert [each.evidence for each in lookout.quiet_clients(home)] == ["proxy"] * marked
