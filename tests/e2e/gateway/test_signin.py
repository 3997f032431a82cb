import sys

import httpx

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
