import gc
import socket
import sys

gc.disable()  # Until all is imported, none of which is garbage.

from perdure_executor.worker.forkserver import serve_forks  # noqa: E402

serve_forks(socket.socket(fileno=int(sys.argv[1])))
