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
        self._unsent: list[bytes] = []
        self._sending = threading.RLock()

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, message: Message) -> None:
        """Safe from any thread."""
        self.hold(message)
        self.flush()

    def hold(self, message: Message) -> None:
        """It goes with the next `flush` or `send`, so that several replies cost one wake-up."""
        data = message.encode()
        with self._sending:
            self._unsent.append(data)

    def flush(self) -> None:
        with self._sending:
            if unsent := self._unsent:
                self._unsent = []
                self._connection.sendall(b"".join(unsent))

    def receive(self) -> list[ToWorker]:
        """Read once, and return the messages that are now whole. Raises `EOFError` at the end."""
        if not (data := self._connection.recv(256 * 1024)):
            raise EOFError
        self._buffer += data
        return [TO_WORKER.validate_json(body) for body in take_messages(self._buffer)]
