import asyncio
import base64
import hmac

from tests.support.holds import new_request
from tests.support.waiting import eventually
from tests.support.websites import Answer, run_site

KEY = b"the signing key"
PATH = "/hooks/a-credential"


def signature_of(visit):
    signed = "{webhook-id}.{webhook-timestamp}.".format_map(visit.headers).encode() + visit.body
    return "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()


async def test_events_arrive_signed_and_in_order_through_failures_and_a_kill(own_desk):
    desk, status, accepted = own_desk, 503, []

    def answer(visit):
        if visit.json()["data"]["tool"]["name"] == "unacceptable":
            return Answer(status=400)
        if status == 200:
            accepted.append(visit)
        return Answer(status=status)

    async with run_site(answer) as site:
        key = f"whsec_{base64.b64encode(KEY).decode()}"
        settings = {"hold_webhook_url": site.url + PATH, "hold_webhook_key": key}
        async with desk.serving(**settings, log_level="DEBUG") as service:
            await desk.hold(new_request(call={"tool": {"name": "unacceptable"}}))
            request = new_request("hook", args={"password": "hunter2"}, call={"cwd": "/hunter2"})
            state = await desk.hold(request)
            await desk.decide(state.id, note="hunter2 is fine")
            assert (await desk.hold(request)).ruling.approved
            last = await desk.hold(new_request())
            await eventually(lambda: len(site.visits) >= 3, "a second attempt")
            await asyncio.to_thread(service.kill)
            status = 200
            await asyncio.to_thread(service.start)
            await eventually(lambda: any(last.id.encode() in each.body for each in accepted))
            log = service.log.read_text()

    names = list(dict.fromkeys(visit.headers["webhook-id"] for visit in accepted))
    assert names == [f"{state.id}_opened", f"{state.id}_ruled", f"{last.id}_opened"]
    assert all(visit.headers["webhook-signature"] == signature_of(visit) for visit in site.visits)
    ruled = next(visit.json() for visit in accepted if visit.json()["type"] == "hold.ruled")
    assert ruled["data"]["ruling"] == {"approved": True, "how": "person", "by": "ada"}
    assert not any(b"hunter2" in visit.body for visit in site.visits)
    assert "answered 503" in log
    assert PATH not in log
