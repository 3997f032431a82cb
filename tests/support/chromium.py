"""Chromium: the one on PATH, or else Debian's, unpacked once in the user's cache."""

import os
import shutil

from perdure_cli.servers.locate import cache_folder
from tests.support.installing import from_debian, once

_PACKAGES = "^(chromium|chromium-common|fonts-dejavu-core)$"
_FONTS = "<fontconfig><dir>{0}/usr/share/fonts</dir><cachedir>{0}/fonts</cachedir></fontconfig>"
# It has no business with any other machine, and so cannot look one up.
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


def launch_options(*, for_extension=False):
    """For Playwright's `chromium.launch`. The headless shell is much the lighter."""
    shell = None if for_extension else shutil.which("chromium-headless-shell")
    if program := shell or shutil.which("chromium"):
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
    root = from_debian(cache_folder().with_name("chromium"), _PACKAGES)
    once(root / "fonts", lambda _: (root / "fonts.conf").write_text(_FONTS.format(root)))
    return root
