"""A gateway that answers each route with an example of what the OpenAPI document says of it."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.promises import facts
from tests.promises.output import examples

_LAST_PAGE = {"cursor": None, "more": False}


@contextlib.contextmanager
def serving(document=None, **fixed):
    """Gives its URL. `fixed` has the values of the fields that a command looks into."""
    document = document or json.loads((facts.GENERATED / "openapi.json").read_text())

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, schema = _answer_to(document, self.command, self.path.partition("?")[0])
            named = document["components"]["schemas"]
            body = json.dumps(examples.of_schema(schema, named, _LAST_PAGE | fixed)).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = answer

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _answer_to(document, method, path):
    """Of several successes the last, which for an invocation is that it was accepted."""
    for route, operations in document["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", route), path) and method.lower() in operations:
            responses = operations[method.lower()]["responses"]
            status = max(each for each in responses if each.startswith("2"))
            return int(status), next(iter(responses[status]["content"].values()))["schema"]
    return 404, {}
