"""`python -m perdure_guard.mcp NAME CLIENT COMMAND...` is what `perdure mcp wrap` becomes."""

import sys

from perdure_guard.home import GuardHome
from perdure_guard.mcp.serving import wrap

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

if __name__ == "__main__":
    name, client, *command = sys.argv[1:]
    run(wrap(GuardHome(), name, command, client=client))
