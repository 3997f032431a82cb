"""The production overlay's NATS configuration and the generated certificates, in a real server."""

import contextlib
import json
import re
import socket
import ssl
import subprocess

import pytest
import yaml

from perdure_cli import servers
from perdure_cli.kubernetes.secret import missing
from tests.k8s.overlays import MANIFESTS
from tests.support.servers import off_loop
from tests.support.services import free_port
from tests.support.waiting import SECONDS, until

NATS = MANIFESTS / "base" / "nats"
# To nats-server's parser, this password begins like a size in kibibytes.
SECRET = missing({}) | {"nats-password-gateway": b"12k4 #x"}


def environment():
    """As the kubelet works it out."""
    template = yaml.safe_load((NATS / "passwords.yaml").read_text())["spec"]["template"]
    env = {"POD_NAME": "perdure-nats-0"}
    for each in template["spec"]["containers"][0]["env"]:
        if "value" in each:
            env[each["name"]] = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], each["value"])
        else:
            env[each["name"]] = SECRET[each["valueFrom"]["secretKeyRef"]["key"]].decode()
    return env


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nats")
    for name in ("ca.crt", "nats.crt", "nats.key"):
        (folder / name).write_bytes(SECRET[name])
    with free_port() as client, free_port() as peers:
        here = {
            r"port: 4222": f"listen: 127.0.0.1:{client}",
            r"port: 6222": f"listen: 127.0.0.1:{peers}",
            r"http_port: 8222": "",
            r"perdure-nats-\d.perdure-nats-peers:6222": f"127.0.0.1:{peers}",
            r"/etc/nats-tls|/data": str(folder),
        }
        cluster = MANIFESTS / "overlays" / "production" / "cluster.conf"
        for path in (NATS / "server.conf", NATS / "clients.conf", cluster):
            text = path.read_text()
            for pattern, replacement in here.items():
                text = re.sub(pattern, replacement, text)
            (folder / path.name).write_text(text)
        binary = off_loop(servers.require, servers.NATS)
        command = [binary.path, "--config", folder / "server.conf"]
        with subprocess.Popen(command, env=binary.env | environment()) as server:
            yield client
            server.kill()


def first_answer(port, user, password, command=""):
    def connect():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), SECONDS)

    trust = ssl.create_default_context(cadata=SECRET["ca.crt"].decode())
    trust.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13.
    with until(connect, "nats-server") as plain:
        with plain.makefile() as greeting:
            assert json.loads(greeting.readline().removeprefix("INFO"))["tls_required"]
        with trust.wrap_socket(plain, server_hostname="perdure-nats") as secure:
            login = json.dumps({"user": user, "pass": password.decode(), "verbose": False})
            secure.sendall(f"CONNECT {login}\r\n{command}PING\r\n".encode())
            with secure.makefile() as answers:
                return answers.readline().strip()


def test_a_password_lets_in_only_its_own_user(port):
    assert first_answer(port, "gateway", SECRET["nats-password-gateway"]) == "PONG"
    assert "Authorization" in first_answer(port, "executor", SECRET["nats-password-gateway"])


@pytest.mark.parametrize("user", ["executor", "gateway", "oplog"])
def test_only_executors_may_append_to_a_log(port, user):
    answer = first_answer(port, user, SECRET[f"nats-password-{user}"], "PUB oplog.1.a 0\r\n\r\n")
    refusal = "-ERR 'Permissions Violation for Publish to \"oplog.1.a\"'"
    assert answer == ("PONG" if user == "executor" else refusal)
