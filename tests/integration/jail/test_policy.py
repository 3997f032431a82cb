import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.integration.jail.cells import SECRET

REACH = """
import http.client, os, socket, sys
def direct(port):
    try:
        return socket.create_connection(("127.0.0.1", port)).close() or "reached"
    except OSError:
        return "refused"
def proxied(port, tunnel):
    link = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
    if tunnel:
        link.set_tunnel("127.0.0.1", port)
    try:
        link.request("GET", "/a" if tunnel else f"http://127.0.0.1:{port}/a")
        answer = link.getresponse()
    except OSError:
        return "refused"
    return answer.read().decode() if answer.status == 200 else "refused"
for port in map(int, sys.argv[1:]):
    print(direct(port), *(proxied(port, way) for way in (0, 1) if "https_proxy" in os.environ))
"""


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def ports():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Echo) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield [str(server.server_port) for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


def keep(cell, **policy):
    cell.write(".perdure/guard/jail.json", json.dumps({"version": 1, **policy}))


def reach(cell, ports, *flags):
    return cell.finish([*cell.jail, *flags, "--", cell.jail[0], "-Sc", REACH, *ports])


def test_the_network_is_open_until_the_policy_names_hosts(cell, ports):
    assert reach(cell, ports[:1]).stdout == "reached\n"
    keep(cell, hosts=[f"127.0.0.1:{ports[0]}"])
    ran = reach(cell, ports)
    assert ran.stdout == "refused /a /a\nrefused refused refused\n"
    assert f"may not connect to 127.0.0.1:{ports[1]}: the workspace's jail policy" in ran.stderr


def test_a_policy_adds_paths_and_gives_credentials_back(cell):
    for path in ("work/project/.env", "diary/today", ".perdure/client.json"):
        cell.write(path)
    cell.write(".netrc", "given back\n")
    cell.write("work/project/deploy/prod", "")
    allowed = ["~/.netrc", "~/.perdure"]
    keep(cell, deny_read=[".env", "~/diary"], deny_write=["deploy", "later"], allow_read=allowed)
    before = cell.contents()
    ran = cell.run("""cat .env ~/diary/today ~/.perdure/client.json ~/.netrc; echo a >> ~/.netrc
        echo a > deploy/prod; echo a > later; echo free > free; cat free; rm free""")
    assert (ran.stdout, cell.contents()) == ("given back\nfree\n", before)
    assert f"may not read {cell.project}/.env: the workspace's jail policy lists it" in ran.stderr


def test_a_restricted_jail_changes_nothing_and_has_no_network(cell, ports):
    file = cell.write("work/project/a", "text\n")
    cell.write(".aws/credentials")
    before, mode = cell.contents(), file.stat().st_mode
    script = f"""cat a ~/.aws/credentials | cat; echo a > /dev/null; echo b >> a; chmod 0 a; rm -f a
        mkdir ~/b; touch {cell.runtime}/b"""
    ran = cell.run(script, "--restricted")
    assert (ran.stdout, cell.contents(), file.stat().st_mode) == ("text\n", before, mode)
    assert not any(cell.runtime.iterdir())
    assert f"may not write {file}: this session is restricted" in ran.stderr
    assert reach(cell, ports[:1], "--restricted").stdout == "refused\n"


def test_a_silent_guard_leaves_the_last_known_policy_and_a_damaged_one_the_baseline(new_cell):
    cell = new_cell("mounts")
    cell.write("work/project/.env")
    cell.write(".aws/credentials", "cloud")
    keep(cell, deny_read=[".env"])
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(f"{cell.home}/.perdure/guard/control.sock")
        silent.listen()
        assert cell.run("cat .env; echo ran").stdout == "ran\n"
    cell.write(".perdure/guard/jail.json", "{")
    ran = cell.run("cat .env ~/.aws/credentials")
    assert ran.stdout == SECRET
    assert "so the baseline applies" in ran.stderr
