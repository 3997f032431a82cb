"""The worker's end of its socket."""

import socket
import threading

from pydantic import TypeAdapter

from perdure_contracts.worker import Message, ToWorker, take_messages

TO_WORKER: TypeAdapter[ToWorker] = TypeAdapter(ToWorker)


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._buffer = bytearray()
        self._sending = threading.RLock()

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, message: Message) -> None:
        """Safe from any thread."""
        data = message.encode()
        with self._sending:
            self._connection.sendall(data)

    def receive(self) -> list[ToWorker]:
        """Read once, and return the messages that are now whole. Raises `EOFError` at the end."""
        if not (data := self._connection.recv(256 * 1024)):
            raise EOFError
        self._buffer += data
        return [TO_WORKER.validate_json(body) for body in take_messages(self._buffer)]
