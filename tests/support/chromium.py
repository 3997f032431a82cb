"""Chromium: the one on PATH, or else Debian's, unpacked once in the user's cache."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from perdure_cli.servers import debian
from perdure_cli.servers.locate import cache_folder

_PACKAGES = "^(chromium|chromium-common|fonts-dejavu-core)$"
_FONTS = "<fontconfig><dir>{0}/usr/share/fonts</dir><cachedir>{0}/fonts</cachedir></fontconfig>"
# It has no business with any other machine, and so cannot look one up.
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


def launch_options():
    """For Playwright's `chromium.launch`."""
    if program := shutil.which("chromium"):
        return {"executable_path": program, "args": list(_FLAGS)}
    root = unpacked()
    folders = ("lib/*-linux-gnu*", "usr/lib/*-linux-gnu*", "usr/lib/*-linux-gnu*/pulseaudio")
    libraries = [library for folder in folders for library in root.glob(folder)]
    env = {
        "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
        "FONTCONFIG_FILE": str(root / "fonts.conf"),
    }
    program = root / "usr/lib/chromium/chromium"
    return {"executable_path": program, "args": list(_FLAGS), "env": os.environ | env}


def unpacked():
    root = cache_folder().with_name("chromium")
    root.mkdir(parents=True, exist_ok=True)
    with (root / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "whole").exists():
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                debian.unpack(_PACKAGES, None, root, Path(scratch))
            (root / "fonts.conf").write_text(_FONTS.format(root))
            (root / "whole").touch()
    return root
