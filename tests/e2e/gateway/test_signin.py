import json
import sys

import httpx

from tests.e2e.gateway.mirroring import fresh_name
from tests.support.waiting import until

SCREENLESS = dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"), "")


def follow(link):
    page, _, code = link.partition("#code=")
    url = page.removesuffix("/console/sign-in")
    return httpx.post(f"{url}/auth/sign-in", json={"code": code}, trust_env=False)


def test_with_no_browser_perdure_console_prints_a_link_that_serves_once(stack):
    done = stack.cli("console", env=stack.env | SCREENLESS)
    assert "Open it in a browser" in done.stderr
    assert stack.token not in done.stdout
    assert follow(done.stdout.strip()).json()["role"] == "admin"
    assert "has been used" in follow(done.stdout.strip()).json()["detail"]


def test_perdure_console_hands_the_link_to_the_browser(stack, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(
        f"#!{sys.executable}\nimport sys\nopen({str(opened)!r}, 'w').write(sys.argv[1])"
    )
    browser.chmod(0o700)
    link = stack.cli(
        "console", env=stack.env | SCREENLESS | {"BROWSER": str(browser)}
    ).stdout.strip()
    until(lambda: opened.exists() and opened.read_text() == link)


def test_sign_ins_and_changes_to_people_are_in_the_record_by_name(stack, web):
    name = fresh_name()
    email = f"{name}@example.com"
    token = web.post("/v1/tokens", json={"name": name, "role": "admin"}).json()["token"]
    with httpx.Client(base_url=stack.url, trust_env=False, timeout=None) as browser:
        cookie = browser.post("/auth/sign-in", json={"token": token}).cookies
        browser.put(f"/v1/people/{email}", json={"role": "approver"})
        browser.delete(f"/v1/people/{email}")
        browser.post("/auth/sign-out")

    def recorded():
        query = {"kind": "person", "text": name, "after": -1}
        events = [e["event"] for e in web.get("/v1/record/entries", params=query).json()["entries"]]
        return len(events) == 4 and events

    events = until(recorded)
    assert [(event["action"], event["by"], event["name"]) for event in events] == [
        ("signed-in", name, name),
        ("appointed", name, email),
        ("removed", name, email),
        ("signed-out", name, name),
    ]
    assert next(iter(cookie.values())).partition(".")[2] not in json.dumps(events)
