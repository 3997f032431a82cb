"""The partitions and the full disk are real: were they not, every run would pass."""

import subprocess
import sys

import pytest

from perdure_cli.chaos.enclosure import UNSHARE

pytestmark = pytest.mark.full

PARTITIONS = """
import socket, subprocess, sys
from pathlib import Path
from perdure_cli.chaos.targets.machine import HUB, Network

network = Network(Path(sys.argv[1]), ["a", "b"])
server = socket.create_server((network.sites[HUB].host, 7000))

def reaches_hub(name, seconds):
    code = f"import socket; socket.create_connection({server.getsockname()}, {seconds})"
    command = [*network.sites[name].launcher, sys.executable, "-c", code]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert not said or "TimeoutError" in said, said
    return not said

with network.cut("a", [HUB]):
    with network.cut(HUB, ["a", "b"]):
        assert not reaches_hub("b", 0.5)
    assert reaches_hub("b", 60) and not reaches_hub("a", 0.5)
assert reaches_hub("a", 60)
"""

FULL_DISK = """
import errno, sys
from pathlib import Path
from perdure_cli.chaos.targets.machine import full_disk, make_disk

make_disk(disk := Path(sys.argv[1], "disk"))
(disk / "kept").write_text("kept")
with full_disk(disk):
    try:
        (disk / "more").write_text("more")
        sys.exit("The disk was not full.")
    except OSError as error:
        assert error.errno == errno.ENOSPC
(disk / "more").write_bytes(bytes(8_000_000))
assert (disk / "kept").read_text() == "kept"
"""


@pytest.mark.parametrize("program", [PARTITIONS, FULL_DISK], ids=["partitions", "full disk"])
def test_a_fault_holds_until_it_is_healed(program, tmp_path):
    command = [*UNSHARE, "--net", sys.executable, "-c", program, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
