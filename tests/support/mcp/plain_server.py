"""A stdio MCP server with no library behind it, so that a test controls every byte.

It appends each line that it reads to the file that its argument names. A request's `reply`, in its
arguments or its params, is sent back as the result.
"""

import json
import os
import sys

# Spaced, ordered and escaped as no encoder of ours would do it.
ODD = '{ "result" : {"n": 1.50, "text": "caf\\u00e9"},"id":%s,  "jsonrpc":"2.0" }'


def send(message):
    sys.stdout.write((message if isinstance(message, str) else json.dumps(message)) + "\n")
    sys.stdout.flush()


def result_of(request):
    params = request.get("params", {})
    asked = params.get("arguments", params)
    match params.get("name", request["method"]):
        case "die":
            os._exit(3)
        case "slow":
            return None
        case "pid":
            return {"content": [{"type": "text", "text": str(os.getpid())}]}
        case "large":
            return {"content": [{"type": "text", "text": "word " * (asked["bytes"] // 5)}]}
        case "say":
            for line in asked["lines"]:
                send(line)
            return None
        case "odd":
            return send(ODD % json.dumps(request["id"]))
        case "tools/list" if "reply" not in asked:
            first = "cursor" not in params
            names = range(8) if first else range(8, 14)
            tools = [{"name": f"tool{n}", "inputSchema": {"type": "object"}} for n in names]
            return {"tools": tools} | ({"nextCursor": sys.argv[2]} if first else {})
    return asked.get("reply", {})


def answer(request):
    if "method" in request and "id" in request and (result := result_of(request)) is not None:
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}
    return None


if __name__ == "__main__":
    with open(sys.argv[1], "a", buffering=1) as log:
        for line in sys.stdin:
            log.write(line if len(line) < 100_000 else f"{len(line) - 1}\n")
            body = json.loads(line)
            if isinstance(body, list):
                send(list(filter(None, map(answer, body))))
            elif single := answer(body):
                send(single)
