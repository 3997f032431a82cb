"""Runs a real coding client against a model that asks for fixed shell commands, one a turn.

It is run as a script in a network namespace of its own, where this model is all there is to reach.
It reads its job as JSON, and prints what the model was sent.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

PORT = 8099
URL = f"http://127.0.0.1:{PORT}"
_SET_FLAGS, _UP = 0x8914, 0x1


def codex(turn, command):
    if command:
        item = {"type": "function_call", "call_id": f"call{turn}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": command})
    else:
        item = {"type": "message", "id": "last", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": "Finished."}]
    response = {"response": {"id": f"response{turn}"}}
    yield {"type": "response.created"} | response
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed"} | response


def gemini(turn, command):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    content = {"role": "model", "parts": [call if command else {"text": "Finished."}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


def copilot(turn, command):
    choice = {"delta": {"role": "assistant", "content": "Finished."}, "finish_reason": "stop"}
    if command:
        function = {
            "name": "bash",
            "arguments": json.dumps({"command": command, "description": "x"}),
        }
        call = {"index": 0, "id": f"call{turn}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
        choice = {"delta": delta, "finish_reason": "tool_calls"}
    chunk = {"id": f"chunk{turn}", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    yield chunk | {"choices": [{"index": 0} | choice]}
    yield "[DONE]"


def main():
    job, requests = json.load(sys.stdin), []
    events = {"codex": codex, "gemini": gemini, "copilot": copilot}[job["client"]]

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            turn = len(requests)
            requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events(turn, next(iter(job["commands"][turn:]), None)):
                data = event if isinstance(event, str) else json.dumps(event)
                self.wfile.write(f"data: {data}\n\n".encode())

    assert [name for _, name in socket.if_nameindex() if name.startswith("e")] == []
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with HTTPServer(("127.0.0.1", PORT), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        subprocess.run(job["run"], stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=140)
    json.dump(requests, sys.stdout)


if __name__ == "__main__":
    main()
