from perdure_bus import service
from perdure_executor.app import wire
from perdure_executor.settings import ExecutorSettings

service.run("executor", ExecutorSettings, wire)
