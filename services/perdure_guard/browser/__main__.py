"""`python -m perdure_guard.browser ORIGIN` is what a browser starts for the extension."""

import asyncio
import sys

from perdure_guard.browser import host, pairing
from perdure_guard.home import GuardHome

if __name__ == "__main__":
    home = GuardHome()
    if sys.argv[1:2] != [pairing.origin(home)]:
        sys.exit("Only the paired extension may call the guard. `perdure guard pair` pairs it.")
    asyncio.run(host.serve(home, sys.stdin.buffer, sys.stdout.buffer))
