import socket
import sys

from perdure_executor.worker.forkserver import serve_forks

serve_forks(socket.socket(fileno=int(sys.argv[1])))
