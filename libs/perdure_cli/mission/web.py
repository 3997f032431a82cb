"""`perdure demo --web`: this process listens, and then becomes the server of the Mission page."""

import os
import secrets
import socket
from pathlib import Path
from typing import NoReturn

from perdure_cli.mission.launching import launcher
from perdure_cli.stack.forks import python_command
from perdure_contracts.mission import LOBBY_VARIABLE, Lobby
from perdure_contracts.problems import Code, Refusal


class Web:
    def __init__(self, host: str, port: int, *, shared: bool) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._listener = socket.create_server((host, port), family=family)
        except OSError as error:
            detail = f"Nothing can listen on {host}, port {port}: {error.strerror}."
            raise Refusal(Code.INVALID, f"{detail} Choose another --port or --host.") from None
        self._key = None if shared else secrets.token_urlsafe(24)
        name = f"[{host}]" if family == socket.AF_INET6 else host
        self.url = f"http://{name}:{self._listener.getsockname()[1]}/"
        if self._key:
            self.url += f"?key={self._key}"

    def serve(self, app: Path, folder: Path) -> NoReturn:
        self._listener.set_inheritable(True)
        order = Lobby(
            launcher=launcher(folder, app), listener=self._listener.fileno(), key=self._key
        )
        command = python_command("perdure_gateway.mission")
        os.execve(command[0], command, os.environ | {LOBBY_VARIABLE: order.model_dump_json()})
