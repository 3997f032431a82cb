"""`python -m perdure_guard serve` is the daemon. Any other verb is a step of `perdure guard`.

A verb reads its arguments as a JSON object on standard input, and prints its result or its refusal.
"""

import importlib
import json
import sys

from perdure_contracts.problems import Code, Refusal
from perdure_guard.home import GuardHome

# Each is the function of its name in that module, and takes the home first.
VERBS = {
    "start": "control",
    "stop": "control",
    "status": "control",
    "restrict": "containing",
    "lift": "containing",
    "log": "local_record",
    "export": "local_record",
    "add_route": "routes",
    "list_routes": "routes",
    "remove_route": "routes",
    "install": "install.verbs",
    "uninstall": "install.verbs",
    "pair": "browser.pairing",
    "unpair": "browser.pairing",
    "doctor": "doctor",
    "enrol": "enrolled.verbs",
    "leave": "enrolled.verbs",
    "rotate_key": "enrolled.verbs",
    "scan": "survey.scanning",
}


def main() -> None:
    home, verb = GuardHome(), sys.argv[1]
    if verb == "serve":
        from perdure_guard.daemon import serve

        serve(home)
        return
    run = getattr(importlib.import_module(f"perdure_guard.{VERBS[verb]}"), verb)
    try:
        answer = {"result": run(home, **json.load(sys.stdin))}
    except Refusal as refusal:
        answer = {"code": refusal.code, "detail": refusal.detail}
    except OSError as error:
        answer = {"code": Code.UNAVAILABLE, "detail": str(error)}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
