from perdure_bus.service import run
from perdure_reviewer.app import Settings, wire

run("reviewer", Settings, wire)
