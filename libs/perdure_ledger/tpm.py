"""A P-256 key that is made inside a TPM 2.0 and never leaves it, through tpm2-tools.

What is kept outside is the key as that TPM wrapped it, which no other TPM can load.
"""

import base64
import os
import subprocess
import tempfile
import threading
from hashlib import sha256
from pathlib import Path

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_ledger.p256 import P256Verifier
from perdure_ledger.signing import P256, TPM, BadKey

_KERNEL = "device:/dev/tpmrm0"
_RESOURCE_MANAGERS = ("device:/dev/tpmrm", "tabrmd")
# `noda`: the key has no password, so failed guesses at other keys' must not lock it.
_SEALED_IN = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda"
# The same template gives the same parent every time, so nothing is stored in the TPM.
_MAKE_PARENT = f"createprimary -C o -G ecc256:aes128cfb -a {_SEALED_IN}|restricted|decrypt -c top"
_MAKE_KEY = f"create -C top -G ecc256:ecdsa-sha256 -a {_SEALED_IN}|sign -u public -r wrapped"
_LOAD_KEY = "load -C top -u public -r wrapped -c loaded"
_SIGN = "sign -c loaded -g sha256 -d -f plain -o signature digest"


def new_key() -> str:
    """A new key, as `signer_of` takes it."""
    with tempfile.TemporaryDirectory(prefix="perdure-tpm-") as name:
        folder = Path(name)
        _run(folder, _MAKE_PARENT)
        _run(folder, _MAKE_KEY)
        parts = ((folder / part).read_bytes() for part in ("public", "wrapped"))
        return TPM + ":".join(base64.b64encode(part).decode() for part in parts)


class TpmSigner:
    slow = True

    def __init__(self, key: str) -> None:
        try:
            public, wrapped = (base64.b64decode(part, validate=True) for part in key.split(":")[1:])
            # The public area ends with the point: x and y, each after two bytes of length.
            point = b"\4" + public[-66:-34] + public[-32:]
            self.public_key = P256Verifier(P256 + point.hex()).public_key
        except ValueError:
            raise BadKey("this is not a TPM key as perdure writes it") from None
        self._files = {"public": public, "wrapped": wrapped}
        self._lock = threading.Lock()

    def sign(self, message: bytes) -> bytes:
        with self._lock, tempfile.TemporaryDirectory(prefix="perdure-tpm-") as name:
            folder = Path(name)
            for part, data in {**self._files, "digest": sha256(message).digest()}.items():
                (folder / part).write_bytes(data)
            if "loaded" not in self._files or not _signs_as_loaded(folder):
                _run(folder, _MAKE_PARENT)
                _run(folder, _LOAD_KEY)
                self._files["loaded"] = (folder / "loaded").read_bytes()
                _run(folder, _SIGN)
            return (folder / "signature").read_bytes()


def _signs_as_loaded(folder: Path) -> bool:
    """A TPM that was reset no longer knows the key that it had loaded."""
    try:
        _run(folder, _SIGN)
    except Refusal:
        return False
    return True


def _run(folder: Path, command: str) -> None:
    # Named always: left to themselves, the tools go on to try network ports.
    tpm = os.environ.get("TPM2TOOLS_TCTI") or _KERNEL
    try:
        _run_tool(folder, command, tpm)
    finally:
        if not tpm.startswith(_RESOURCE_MANAGERS):
            # A bare TPM has room for three objects, and the tools leave theirs behind.
            _run_tool(folder, "flushcontext -t", tpm)


def _run_tool(folder: Path, command: str, tpm: str) -> None:
    tool, *arguments = f"tpm2_{command}".split()
    try:
        done = subprocess.run(
            [tool, "-T", tpm, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limits.TPM_SECONDS,
        )
    except FileNotFoundError:
        detail = f"A key in a TPM needs {tool}, which is not on PATH. Install tpm2-tools."
        raise Refusal(Code.UNAVAILABLE, detail) from None
    except subprocess.TimeoutExpired:
        detail = f"The TPM at {tpm} did not answer in {limits.TPM_SECONDS} s."
        raise Refusal(Code.UNAVAILABLE, detail) from None
    if done.returncode:
        raise Refusal(
            Code.UNAVAILABLE,
            f"{tool} failed on the TPM at {tpm}. Check that you may open it, and that it is the "
            "one that made the key. TPM2TOOLS_TCTI names another.\n"
            + done.stderr.decode(errors="replace").strip()[-limits.ERROR_CHARS :],
        )
