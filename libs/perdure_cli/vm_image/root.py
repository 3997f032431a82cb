"""The guest's root file system: unpacked packages, trimmed, as an archive that the kernel reads."""

import lzma
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from perdure_cli.servers import debian
from perdure_cli.servers.binary import Unusable
from perdure_sandbox.vm import guest

_DRIVERS = ["virtio_mmio", "virtio_blk", "virtio_console", "virtio-rng", "virtio_net"]
_UNWANTED = """
    usr/share/* usr/lib/*/gconv usr/lib/*/perl* usr/bin/perl* usr/bin/dpkg* var/*
    usr/lib/python3*/test usr/lib/python3*/lib2to3 usr/lib/python3*/pydoc_data
"""
_SETTINGS = {
    "etc/passwd": "root:x:0:0::/:/bin/sh\nsandbox:x:1000:1000::/work:/bin/bash\n",
    "etc/group": "root:x:0:\nsandbox:x:1000:\n",
    "etc/hosts": "127.0.0.1 localhost sandbox\n",
}


def furnish(root: Path, kernel: Path) -> None:
    """`kernel` is where the kernel's packages were unpacked."""
    _merge_usr(root)
    authorities = sorted(root.glob("usr/share/ca-certificates/*/*.crt"))
    trusted = "\n".join(path.read_text() for path in authorities)
    for path in [path for pattern in _UNWANTED.split() for path in root.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for folder in ("proc", "sys", "dev", "disk", "work", "tmp", "modules", "usr/lib/ssl"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, text in {**_SETTINGS, "usr/lib/ssl/cert.pem": trusted}.items():
        (root / name).unlink(missing_ok=True)
        (root / name).write_text(text)
    shutil.copy(guest.__file__, root / "guest.py")
    shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
    (root / "init").chmod(0o755)
    applets = subprocess.check_output([root / "usr/bin/busybox", "--list"], text=True).split()
    for applet in applets:
        if not os.path.lexists(root / "usr/bin" / applet):
            (root / "usr/bin" / applet).symlink_to("busybox")
    (root / "usr/bin/python").symlink_to("python3")
    for number, module in enumerate(_drivers(kernel)):
        (root / f"modules/{number:02}.ko").write_bytes(module)


def compile_python(root: Path) -> None:
    """With the guest's own Python, since an emulated CPU would take seconds for each import."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    python = [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries)]
    python += [str((root / "usr/bin/python3").resolve()), "-I", "-S", "-m", "compileall", "-qqf"]
    options = ["--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/"]
    debian.run([*python, *options, *map(str, root.glob("usr/lib/python3.*"))], root)


def archive(root: Path, target: Path) -> None:
    """As cpio's "newc", in which all is root's whoever unpacked it."""
    with target.open("wb") as file:
        for number, (name, mode, data) in enumerate(_entries(root), 1):
            device = (5, 1) if stat.S_ISCHR(mode) else (0, 0)
            fields = (number, mode, 0, 0, 1, 0, len(data), 0, 0, *device, len(name) + 1, 0)
            for part in (b"070701" + b"%08x" * 13 % fields + name + b"\0", data):
                file.write(part + bytes(-len(part) % 4))


def _entries(root: Path) -> Iterator[tuple[bytes, int, bytes]]:
    for folder, folders, files in os.walk(root):
        for path in sorted(Path(folder, name) for name in (*folders, *files)):
            kind, data = stat.S_IFMT(mode := path.lstat().st_mode), b""
            if kind != stat.S_IFDIR:
                data = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
            # Whatever the umask was, and with no set-uid programs.
            yield bytes(path.relative_to(root)), kind | (0o755 if mode & 0o100 else 0o644), data
    yield b"dev/console", stat.S_IFCHR | 0o600, b""
    yield b"TRAILER!!!", 0, b""


def _merge_usr(root: Path) -> None:
    """Some releases' packages fill /bin and /lib, and some expect links there."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(exist_ok=True)
        if (root / name).is_symlink():
            continue
        for folder, _, files in os.walk(root / name):
            target = root / "usr" / Path(folder).relative_to(root)
            target.mkdir(exist_ok=True)
            for file in files:
                os.replace(Path(folder, file), target / file)
        shutil.rmtree(root / name, ignore_errors=True)
        (root / name).symlink_to(f"usr/{name}")


def _drivers(kernel: Path) -> list[bytes]:
    """Each after those that it needs. One that has no file is built into the kernel."""
    files = {path.name.partition(".")[0]: path for path in kernel.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name not in files:
            return
        module = _decompressed(files[name])
        needs = re.search(rb"\0depends=([\w,-]*)\0", module)
        for other in needs[1].decode().split(",") if needs else ():
            add(other)
        ordered[name] = module

    for name in _DRIVERS:
        add(name)
    return list(ordered.values())


def _decompressed(module: Path) -> bytes:
    if module.suffix == ".zst":
        if not shutil.which("zstd"):
            raise Unusable("the kernel's modules need zstd. Install it")
        return subprocess.check_output(["zstd", "--decompress", "--stdout", module])
    return lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
