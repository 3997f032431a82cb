from perdure_bus.service import run
from perdure_policy.app import Settings, wire

run("policy", Settings, wire)
