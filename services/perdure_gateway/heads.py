"""The bound on a request's line and headers, which httptools would gather without end."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from perdure_contracts import limits

_REFUSAL = f"A request's line and headers may take {limits.GATEWAY_HEAD_BYTES:,} bytes. Send fewer."


class BoundedHeads(HttpToolsProtocol):
    _gathered = 0
    """Since the parser last handed anything on. So a body's trailers count too."""

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > limits.GATEWAY_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(_REFUSAL)

    def on_headers_complete(self) -> None:
        self._gathered = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)
