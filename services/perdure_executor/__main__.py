import functools

from perdure_bus import service
from perdure_executor.settings import ExecutorSettings
from perdure_executor.workers.forks import ForkServer

# Its start is the longest part of an executor's, so it goes on beside the rest of the imports.
forks = ForkServer()
forks.launch()

from perdure_executor.app import wire  # noqa: E402

service.run("executor", ExecutorSettings, functools.partial(wire, forks))
