from perdure_bus.service import run
from perdure_record.app import wire
from perdure_record.settings import Settings

run("record", Settings, wire)
