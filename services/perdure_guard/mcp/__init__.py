"""The MCP path: a relay of JSON-RPC that passes each tool call, and its result, through the gate.

`messages`, `arguments` and `results` are pure. `relay` decides for any transport. `stdio` and
`streamable` carry the bytes.
"""
