"""The fixed-size records between an executor and its fork server."""

import struct

ORDER = struct.Struct("!cQ")
"""`FORK` or `KILL`, and the number that the executor gave the worker."""
FORK = b"F"
"""It comes with two descriptors: the worker's socket, and the pipe for its raw output."""
KILL = b"K"

REPORT = struct.Struct("!Qi?i")
"""A worker's number, its process id, whether it has ended, and if so its exit status."""

WARM = REPORT.pack(0, 0, False, 0)
"""The first report, once all is imported. No worker has this number."""
