from perdure_bus.service import run
from perdure_gateway.app import GatewaySettings, wire

run("gateway", GatewaySettings, wire)
