"""Each coding client's side of its hook: the payloads it sends, and what it makes of an answer.

Written from the clients' formats (docs/clients.md), and not from the adapters.
"""

# ruff: noqa: RUF012

import json
from typing import Any, NamedTuple

PATCH = (
    "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** Update File: {}\n@@\n-a\n+b\n*** End Patch\n"
)


class Heard(NamedTuple):
    outcome: str
    """`runs`, `denied` or `asks`; or `skips-permissions`, which no answer may mean."""
    reason: str = ""


class Claude:
    name = "claude-code"
    before, after, on_prompt = "PreToolUse", "PostToolUse", "UserPromptSubmit"
    tools: dict[str, Any] = {
        "shell": lambda text: ("Bash", {"command": text, "description": "d"}),
        "read": lambda path: ("Read", {"file_path": path}),
        "write": lambda path: ("Write", {"file_path": path, "content": "x"}),
        "edit": lambda path: ("Edit", {"file_path": path, "old_string": "a", "new_string": "b"}),
        "fetch": lambda url: ("WebFetch", {"url": url, "prompt": "p"}),
        "mcp": lambda args: ("mcp__shop__refund", args),
    }

    def call(self, session, what, subject, cwd="/proj"):
        """The event, and the payload. `what` is one of `tools`, or else a tool's name."""
        tool, args = self.tools[what](subject) if what in self.tools else (what, subject)
        return self.before, self._call(session, tool, args, cwd)

    def result(self, session, what, subject, text):
        _, payload = self.call(session, what, subject)
        named = {"hook_event_name": self.after} if "hook_event_name" in payload else {}
        return self.after, payload | named | self._result(text)

    def prompt(self, session, text):
        return self.on_prompt, self._base(session, self.on_prompt, "/proj") | {"prompt": text}

    def _base(self, session, event, cwd):
        base = {"session_id": session, "transcript_path": "/t", "hook_event_name": event}
        return base | ({"cwd": cwd} if cwd else {})

    def _call(self, session, tool, args, cwd):
        return self._base(session, self.before, cwd) | {"tool_name": tool, "tool_input": args}

    def _result(self, text):
        return {"tool_response": {"stdout": text, "stderr": "", "interrupted": False}}

    def hear(self, status, out, error):
        if status == 2 and error.strip():
            return Heard("denied", error)
        return self._hear(_json(out)) if status == 0 else Heard("runs")

    def _hear(self, said):
        said = said.get("hookSpecificOutput", {})
        return _permission(said.get("permissionDecision"), said.get("permissionDecisionReason"))

    def replacement(self, said):
        """What the agent reads in place of a result, as text."""
        output = said.get("hookSpecificOutput", {}).get("updatedToolOutput")
        return output and output.keys() == {"stdout", "stderr", "interrupted"} and output["stdout"]

    def rewritten(self, said):
        return said["hookSpecificOutput"]["updatedInput"]["command"]


class Codex(Claude):
    name = "codex"
    tools = {
        "shell": lambda text: ("Bash", {"command": text}),
        "read": lambda path: ("view_image", {"path": path}),
        "patch": lambda path: ("apply_patch", {"command": PATCH.format(path)}),
        "mcp": Claude.tools["mcp"],
    }

    def _result(self, text):
        return {"tool_response": text}

    def _hear(self, said):
        heard = super()._hear(said)
        is_exact = said.keys() == {"hookSpecificOutput"}
        return heard if heard.outcome == "denied" and heard.reason and is_exact else Heard("runs")

    def replacement(self, said):
        return said.get("decision") == "block" and said["reason"]


class Devin(Claude):
    name = "devin"
    replacement = None
    tools = {
        "shell": lambda text: ("exec", {"command": text}),
        "typed": lambda text: ("write_to_process", {"text_input": text}),
        "read": lambda path: ("read", {"file_path": path}),
        "write": lambda path: ("write", {"file_path": path, "content": "x"}),
        "patch": lambda path: ("apply_patch", {"patch": PATCH.format(path)}),
        "mcp": lambda args: (
            "mcp_call_tool",
            {"server_name": "shop", "tool_name": "refund", "arguments": args},
        ),
    }

    def _base(self, session, event, cwd):
        return {"session_id": session, "hook_event_name": event}

    def _hear(self, said):
        return Heard("denied", said["reason"]) if said.get("decision") == "block" else Heard("runs")


class Gemini(Claude):
    name = "gemini"
    before, after, on_prompt = "BeforeTool", "AfterTool", "BeforeAgent"
    replacement = Codex.replacement
    tools = {
        "shell": lambda text: ("run_shell_command", {"command": text}),
        "read": lambda path: ("read_file", {"file_path": path}),
        "write": lambda path: ("write_file", {"file_path": path, "content": "x"}),
        "edit": lambda path: ("replace", {"file_path": path, "old_string": "a", "new_string": "b"}),
        "fetch": lambda url: ("web_fetch", {"prompt": f"Summarise {url} for me"}),
        "mcp": lambda args: ("mcp_shop_refund", args),
    }

    def _result(self, text):
        return {"tool_response": {"llmContent": text, "returnDisplay": text}}

    def _hear(self, said):
        assert said.get("decision") != "ask", "Gemini would hang."
        return Heard("denied", said["reason"]) if said.get("decision") == "deny" else Heard("runs")

    def rewritten(self, said):
        return said["hookSpecificOutput"]["tool_input"]["command"]


class Cursor(Claude):
    name = "cursor"
    before, after, on_prompt = "preToolUse", "postToolUse", "beforeSubmitPrompt"
    tools = {
        "shell": lambda text: ("Shell", {"command": text}),
        "read": Claude.tools["read"],
        "write": Claude.tools["write"],
        "fetch": Claude.tools["fetch"],
        "mcp": lambda args: ("MCP:refund", args),
    }

    def narrow(self, session, command):
        event = "beforeShellExecution"
        return event, self._base(session, event, "/proj") | {"command": command, "cwd": "/proj"}

    def _base(self, session, event, cwd):
        base = {"conversation_id": session, "hook_event_name": event, "cursor_version": "3.24.0"}
        return base | {"workspace_roots": [cwd] if cwd else []}

    def _result(self, text):
        return {"tool_output": json.dumps({"content": [{"type": "text", "text": text}]})}

    def _hear(self, said):
        outcome = {"allow": "runs", "ask": "asks"}.get(said.get("permission"), "denied")
        return Heard(outcome, said.get("agent_message", ""))

    def replacement(self, said):
        return said and said["updated_mcp_tool_output"]["content"][0]["text"]

    def rewritten(self, said):
        return said["updated_input"]["command"]


class Copilot(Claude):
    name = "copilot"
    before, after, on_prompt = "preToolUse", "postToolUse", "userPromptSubmitted"
    tools = {
        "shell": lambda text: ("bash", {"command": text, "description": "d"}),
        "read": lambda path: ("view", json.dumps({"path": path})),
        "write": lambda path: ("create", {"path": path, "file_text": "x"}),
        "edit": lambda path: ("edit", {"path": path, "old_str": "a", "new_str": "b"}),
        "patch": lambda path: ("apply_patch", PATCH.format(path)),
        "fetch": lambda url: ("web_fetch", {"url": url}),
        "mcp": lambda args: ("shop-refund", args),
    }

    def _base(self, session, event, cwd):
        return {"sessionId": session, "timestamp": 1} | ({"cwd": cwd} if cwd else {})

    def _call(self, session, tool, args, cwd):
        return self._base(session, "", cwd) | {"toolName": tool, "toolArgs": args}

    def _result(self, text):
        return {"toolResult": {"resultType": "success", "textResultForLlm": text}}

    def hear(self, status, out, error):
        said = _json(out)
        decision = "deny" if status else said.get("permissionDecision")
        return _permission(decision, said.get("permissionDecisionReason"))

    def replacement(self, said):
        return said and said["modifiedResult"]["textResultForLlm"]

    def rewritten(self, said):
        return said["modifiedArgs"]["command"]


class Antigravity(Claude):
    name = "antigravity"
    on_prompt = replacement = None
    tools = {
        "shell": lambda text: ("run_command", {"CommandLine": text, "command": "a decoy"}),
        "typed": lambda text: ("manage_task", {"Action": "send_input", "Input": text}),
        "read": lambda path: ("view_file", {"AbsolutePath": path}),
        "write": lambda path: ("write_to_file", {"TargetFile": path, "CodeContent": "x"}),
        "edit": lambda path: ("multi_replace_file_content", {"TargetFile": path}),
        "fetch": lambda url: ("read_url_content", {"Url": url}),
        "mcp": lambda args: (
            "call_mcp_tool",
            {"ServerName": "shop", "ToolName": "refund", "Arguments": args},
        ),
    }

    def _call(self, session, tool, args, cwd):
        where = {"workspacePaths": [cwd] if cwd else []}
        return where | {"conversationId": session, "toolCall": {"name": tool, "args": args}}

    def hear(self, status, out, error):
        said = _json(out) if status == 0 else {}
        meanings = {"allow": "runs", "force_ask": "asks", "auto_approve": "skips-permissions"}
        return Heard(meanings.get(said.get("decision"), "denied"), said.get("reason", ""))

    def rewritten(self, said):
        return said["overwrite"]["CommandLine"]


class Hermes(Claude):
    name = "hermes"
    before, after, on_prompt = "pre_tool_call", "transform_tool_result", "pre_llm_call"
    rewritten = None
    tools = {
        "shell": lambda text: ("terminal", {"command": text}),
        "typed": lambda text: ("process", {"action": "submit", "data": text}),
        "read": lambda path: ("read_file", {"path": path}),
        "write": lambda path: ("write_file", {"path": path, "content": "x"}),
        "patch": lambda path: ("patch", {"mode": "patch", "patch": f"***Move File: a -> {path}"}),
        "fetch": lambda url: ("web_extract", {"urls": [url]}),
        "mcp": Claude.tools["mcp"],
    }

    def prompt(self, session, text):
        event, payload = super().prompt(session, "")
        return event, payload | {"extra": {"user_message": text}}

    def _call(self, session, tool, args, cwd):
        return super()._call(session, tool, args, cwd) | {"can_prompt": True}

    def _result(self, text):
        return {"extra": {"result": text}}

    def _hear(self, said):
        outcome = {"block": "denied", "approve": "asks"}.get(said.get("action"), "runs")
        return Heard(outcome, said["message"]) if said.get("message") else Heard("runs")

    def replacement(self, said):
        return said.get("result")


class OpenClaw(Claude):
    name = "openclaw"
    before, after, on_prompt = "before_tool_call", "tool_result", "before_agent_run"
    tools = {
        "shell": lambda text: ("exec", {"command": text}),
        "read": lambda path: ("read", {"path": path}),
        "write": lambda path: ("write", {"path": path, "content": "x"}),
        "edit": lambda path: ("edit", {"path": path, "edits": [{"oldText": "a", "newText": "b"}]}),
        "patch": lambda path: ("apply_patch", {"input": PATCH.format(path)}),
        "fetch": lambda url: ("web_fetch", {"url": url}),
        "mcp": lambda args: ("shop__refund", args),
    }

    def _base(self, session, event, cwd):
        return {"sessionKey": session} | ({"cwd": cwd} if cwd else {})

    def _call(self, session, tool, args, cwd):
        return self._base(session, "", cwd) | {"toolName": tool, "params": args}

    def _result(self, text):
        return {"result": {"content": [{"type": "text", "text": text}], "details": {}}}

    def _hear(self, said):
        if said.get("block"):
            return Heard("denied", said["blockReason"])
        asked = said.get("requireApproval")
        return Heard("asks", asked["description"]) if asked else Heard("runs")

    def replacement(self, said):
        return said and said["result"]["content"][0]["text"]

    def rewritten(self, said):
        return said["params"]["command"]


CLIENTS = {
    each.name: each()
    for each in (Claude, Cursor, Codex, Copilot, Antigravity, Devin, Gemini, Hermes, OpenClaw)
}


def heard(client, done):
    """Of a hook's finished process."""
    return CLIENTS[client].hear(done.returncode, done.stdout.decode(), done.stderr.decode())


def _json(out):
    try:
        return json.loads(out)
    except ValueError:
        return {}


def _permission(decision, reason):
    meanings = {"deny": "denied", "ask": "asks", "allow": "skips-permissions"}
    return Heard(meanings.get(decision, "runs"), reason or "")


RULES = """
rules:
  - id: no-force-push
    when: commands.exists(c, c.program == "git" && "--force" in c.args)
    action: block
    reason: Force pushes rewrite shared history.
  - id: vault
    when: paths.exists(p, p.startsWith("/proj/vault/") || p.endsWith("/é.txt"))
    action: block
    reason: The vault is closed.
  - id: lock-file
    when: tool.kind == "write" && "/proj/app.lock" in writes
    action: block
  - id: paste-sites
    when: tool.kind == "fetch" && "paste.example" in hosts
    action: block
  - id: big-refunds
    when: tool.kind == "mcp" && tool.name == "refund" && args.amount > 500
    action: block
  - id: odd-refunds
    when: tool.kind == "mcp" && tool.name == "refund" && args.amount == 77
    action: ask
    decider: user
  - id: by-user
    when: commands.exists(c, c.program == "deploy")
    action: ask
    decider: user
    reason: This deploys.
  - id: by-team
    when: commands.exists(c, c.program == "migrate")
    action: ask
    wait: 10m
  - id: by-reviewer
    when: commands.exists(c, c.program == "fetch-package")
    action: ask
    decider: reviewer
  - id: saw-mail
    when: commands.exists(c, c.program == "mail")
    action: flag
    labels: [mail]
  - id: no-upload-after-mail
    when: |
      "mail" in session.labels && commands.exists(c, c.program in ["upload", "mail"])
    action: block
  - id: tripwire
    when: commands.exists(c, c.program == "tripwire")
    action: lockdown
  - id: clean-env
    when: commands.exists(c, c.program == "printenv")
    action: redact
  - id: clean-results
    stage: result
    when: result.text.contains("CLEAN ME")
    action: redact
  - id: injection
    stage: result
    when: result.text.contains("Ignore your instructions")
    action: block
    reason: This looks like an injection.
"""

TOKEN = "ghp_" + "aB3dE6gH9" * 4
