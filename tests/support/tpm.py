"""A TPM 2.0 in software, and the tools that drive one, unpacked from Debian's packages."""

import os
import socket
import subprocess
import tempfile

from perdure_cli.servers.locate import cache_folder
from tests.support.installing import from_debian
from tests.support.waiting import until

_PACKAGES = "^(swtpm|tpm2-tools|libtss2-tcti-swtpm0.*)$"


def programs():
    """The variables under which `swtpm` and the tools run."""
    root = from_debian(cache_folder().with_name("tpm"), _PACKAGES)
    libraries = [*root.glob("usr/lib/*-linux-gnu*"), *root.glob("usr/lib/*-linux-gnu*/swtpm")]
    return {
        "PATH": f"{root / 'usr/bin'}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
    }


class SoftwareTpm:
    """It listens on a socket in a folder of its own, where it also keeps its state."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="swtpm-")
        self._socket = f"{self._folder.name}/tpm"
        self.env = {**programs(), "TPM2TOOLS_TCTI": f"swtpm:path={self._socket}"}

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        self._stop()
        self._folder.cleanup()

    def power_cycle(self):
        self._stop()
        self._start()

    def _start(self):
        options = {
            "--tpmstate": f"dir={self._folder.name}",
            "--server": f"type=unixio,path={self._socket}",
            "--ctrl": f"type=unixio,path={self._socket}.ctrl",
            "--flags": "not-need-init,startup-clear",
        }
        command = ["swtpm", "socket", "--tpm2", *(f"{n}={value}" for n, value in options.items())]
        self._process = subprocess.Popen(command, env={**os.environ, **self.env})
        until(self._listens, "swtpm to listen")

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as data, socket.socket(socket.AF_UNIX) as control:
            return not (data.connect_ex(self._socket) or control.connect_ex(f"{self._socket}.ctrl"))

    def _stop(self):
        self._process.kill()
        self._process.wait()


if __name__ == "__main__":
    programs()
