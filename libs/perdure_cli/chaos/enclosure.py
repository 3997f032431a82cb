"""Running in fresh user, mount, process and network namespaces, which needs no root.

`python -m perdure_cli.chaos.enclosure ORDER` is the first process in there. When it ends, the
kernel ends all the others and frees their mounts and their network. It ends when the run does, or
when its standard input closes, so nothing outlives the command however that dies.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from perdure.errors import PerdureError
from perdure_cli.chaos.options import Options
from perdure_cli.chaos.report import Report
from perdure_cli.chaos.targets import Lacks, Power
from perdure_cli.chaos.targets.machine import find_ip
from perdure_cli.stack.forks import python_command
from perdure_cli.stack.program import describe_exit
from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal

UNSHARE = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc")


class _Order(Contract):
    options: Options
    folder: Path
    lacks: list[tuple[Power, str]]


def probe() -> dict[Power, str]:
    """What a scratch stack must do without on this host, found by trying."""
    if fault := _fault_of([*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", tempfile.gettempdir()]):
        why = f"this host does not give an ordinary process namespaces of its own ({fault})"
        return {Power.NETWORK: why, Power.DISK: why}
    if (ip := find_ip()) is None:
        return {Power.NETWORK: "`ip` is not installed; it comes with iproute2"}
    links = '"$0" link add type bridge && "$0" link add type veth && nsenter --version'
    if fault := _fault_of([*UNSHARE, "--net", "sh", "-c", links, ip]):
        return {Power.NETWORK: f"this host cannot make a private network ({fault})"}
    return {}


def _fault_of(command: Sequence[str]) -> str | None:
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return str(error)
    return (
        (result.stderr.strip() or describe_exit(result.returncode)) if result.returncode else None
    )


def run_enclosed(options: Options, folder: Path, lacks: Lacks) -> Report:
    order = _Order(options=options, folder=folder, lacks=list(lacks.items())).model_dump_json()
    network = [] if Power.NETWORK in lacks else ["--net"]
    with subprocess.Popen(
        [*UNSHARE, *network, *python_command("perdure_cli.chaos.enclosure"), order],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as inside:
        assert inside.stdin
        assert inside.stdout
        try:
            said = inside.stdout.read()
        finally:
            inside.stdin.close()
            inside.wait()
    if not said:
        raise Refusal(Code.INTERNAL, f"The run {describe_exit(inside.returncode)}, with no report.")
    answer = json.loads(said)
    if "refusal" in answer:
        raise Refusal(Code.UNAVAILABLE, answer["refusal"])
    report: Report = answer
    return report


def _outlast(run: int) -> None:
    """Collect orphans, as a first process must, until the run or its caller has ended."""

    def watch_caller() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=watch_caller, daemon=True).start()
    while (ended := os.wait())[0] != run:
        pass
    os._exit(1 if ended[1] else 0)


def main() -> None:
    if run := os.fork():
        _outlast(run)
    from perdure_cli.chaos.run import run_against
    from perdure_cli.chaos.targets.scratch import scratch_stack

    order = _Order.model_validate_json(sys.argv[1])
    answer: Report | dict[str, str]
    try:
        answer = run_against(scratch_stack(order.folder, dict(order.lacks)), order.options)
    except (PerdureError, Refusal, OSError) as error:
        answer = {"refusal": str(error)}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
