"""An adapter for each coding client. They use the standard library alone, so that a hook can still
answer when nothing else loads. docs/clients.md says how sure we are of each format.
"""

from perdure_guard.clients.antigravity import Antigravity
from perdure_guard.clients.claude_code import ClaudeCode
from perdure_guard.clients.codex import Codex
from perdure_guard.clients.copilot import Copilot
from perdure_guard.clients.cursor import Cursor
from perdure_guard.clients.devin import Devin
from perdure_guard.clients.dialect import Client
from perdure_guard.clients.gemini import Gemini
from perdure_guard.clients.hermes import Hermes
from perdure_guard.clients.openclaw import OpenClaw

CLIENTS: dict[str, Client] = {
    each.name: each()
    for each in (ClaudeCode, Cursor, Codex, Copilot, Antigravity, Devin, Gemini, Hermes, OpenClaw)
}
