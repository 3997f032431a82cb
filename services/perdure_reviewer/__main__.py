from perdure_bus.service import run
from perdure_reviewer.app import wire
from perdure_reviewer.settings import Settings

run("reviewer", Settings, wire)
