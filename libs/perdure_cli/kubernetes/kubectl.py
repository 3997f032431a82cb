"""The user's own kubectl, and so their context and their credentials."""

import subprocess

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal


def kubectl(
    namespace: str, *args: str, stdin: str = "", seconds: float = limits.SLOW_REQUEST_SECONDS
) -> str:
    """What it prints. A secret goes in `stdin`, since anyone can read a command line."""
    try:
        result = subprocess.run(
            ["kubectl", f"--namespace={namespace}", *args],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except FileNotFoundError:
        raise Refusal(Code.UNAVAILABLE, "kubectl is not on PATH. Install it first.") from None
    except subprocess.TimeoutExpired:
        raise Refusal(
            Code.UNAVAILABLE,
            f"`kubectl {args[0]}` took over {seconds} s. Check `kubectl cluster-info`.",
        ) from None
    if result.returncode:
        raise Refusal(Code.UNAVAILABLE, f"`kubectl {args[0]}` failed: {result.stderr.strip()}")
    return result.stdout
