import json
from types import SimpleNamespace

from nats.errors import NoRespondersError

from perdure_cli.backup import snapshots


class SlowRoute:
    """Scripted, since a real cluster loses this race only now and then."""

    def __init__(self):
        self.unheard = 2
        self.received = b""

    async def request(self, subject, data, seconds):
        if subject != "transfer":
            return SimpleNamespace(data=json.dumps({"deliver_subject": "transfer"}).encode())
        if self.unheard:
            self.unheard -= 1
            raise NoRespondersError
        self.received += data
        return SimpleNamespace(data=b"" if data else b"{}")


async def test_a_snapshot_arrives_whole_when_its_subject_is_known_late():
    async def chunks():
        yield b"first"
        yield b"second"

    await snapshots.load(nats := SlowRoute(), {"name": "STREAM"}, {}, chunks())
    assert nats.received == b"firstsecond"
