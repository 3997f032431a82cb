"""Runs on a developer's machine, and puts its coding agents' calls through the gate.

Hooks ask one daemon over a private socket (`wire`, `requests`), and a wrapped MCP server has its
`own_gate`. Behind a `gate` stands a `workspace`, from which rules come and to which holds and
events go. It uses no subject: machines never talk to NATS. This module stays empty, since every
hook imports it.
"""
