"""Where the `perdure` command starts. The jail cannot wait for typer to be imported."""

import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["jail"] and sys.argv[2:3] != ["--help"]:
        run_jail(sys.argv[2:])
    from perdure_cli import app

    try:
        app.main()
    finally:
        gc.freeze()  # Or a short command spends a sixth of its time on a last collection.


def run_jail(words: list[str]) -> None:
    """It is the guard's, and a service is started by name."""
    gc.disable()  # It would find nothing, in the moment before this process becomes the command.
    raise SystemExit(__import__("perdure_guard.jail.command", fromlist=["main"]).main(words))
