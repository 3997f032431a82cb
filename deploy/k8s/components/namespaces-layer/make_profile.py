"""Write the executors' seccomp profile: the runtime's own default, and what a private root needs.

Reads what `crictl inspect` or `ctr containers info` prints about any container of perdure's that
runs under the default profile.
"""

import json
import sys

CALLS = ["mount", "mount_setattr", "pivot_root", "umount2", "unshare"]

try:
    container = json.load(sys.stdin)
    spec = container["Spec"] if "Spec" in container else container["info"]["runtimeSpec"]
    profile = spec["linux"]["seccomp"]
    profile["syscalls"].append({"names": CALLS, "action": "SCMP_ACT_ALLOW"})
except (ValueError, LookupError, TypeError):
    sys.exit("The input holds no seccomp profile. Pipe `crictl inspect CONTAINER` into this.")
print(json.dumps(profile, indent=2))
