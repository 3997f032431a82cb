from perdure_bus.service import run
from perdure_oplog.app import Settings, wire

run("oplog", Settings, wire)
