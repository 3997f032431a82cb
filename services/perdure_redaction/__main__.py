from perdure_bus.service import run
from perdure_redaction.app import Settings, wire

run("redaction", Settings, wire)
