"""Finding the target that a run's options name, or making one."""

import tempfile
from pathlib import Path

from perdure_cli import output, servers
from perdure_cli.chaos import enclosure
from perdure_cli.chaos.faults import FAULTS, choose
from perdure_cli.chaos.options import Options
from perdure_cli.chaos.report import Report
from perdure_cli.chaos.run import run_against
from perdure_cli.chaos.targets import Power
from perdure_cli.chaos.targets.kubernetes import namespace
from perdure_cli.chaos.targets.local import running_stack
from perdure_cli.chaos.targets.scratch import scratch_stack
from perdure_cli.chaos.workloads import own_workload
from perdure_cli.stack.files import remove_tree
from perdure_contracts.local import home_path


def launch(options: Options) -> Report:
    if options.app and options.script:
        own_workload(options.app, options.script)  # Its faults are reported before anything starts.
    if options.local:
        return run_against(running_stack(home_path()), options)
    if options.namespace is not None:
        return run_against(namespace(options.namespace), options)
    return _run_on_scratch(options)


def _run_on_scratch(options: Options) -> Report:
    lacks = enclosure.probe()
    names = choose(options.only, options.without, lacks).on
    if not any(Power.NETWORK in FAULTS[name].needs for name in names):
        # An app's tools can then reach what this host can.
        lacks.setdefault(Power.NETWORK, "no partition was asked for")
    for server in (servers.NATS, servers.POSTGRES):
        servers.require(server)  # Now, while a download is possible.
    output.complain(f"Starting a scratch stack. The seed is {options.seed}.")
    folder = Path(tempfile.mkdtemp(prefix="perdure-chaos-"))
    try:
        if Power.DISK in lacks:
            return run_against(scratch_stack(folder, lacks), options)
        return enclosure.run_enclosed(options, folder, lacks)
    finally:
        remove_tree(folder)
