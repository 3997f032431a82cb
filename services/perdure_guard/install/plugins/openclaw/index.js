// Puts OpenClaw's tool calls through perdure's guard. Written by `perdure guard install`.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const guard = JSON.parse(readFileSync(new URL("guard.json", import.meta.url), "utf8"));
const UNCHECKED = "perdure could not check this, so it is refused. Run `perdure doctor`.";
const timeoutMs = guard.seconds * 1000;

// OpenClaw refuses a call whose hook throws or is late, so the failure mode is applied here first.
async function ask(name, fields, ctx, refusal) {
  const { sessionKey, sessionId } = { ...fields, ...ctx };
  const payload = JSON.stringify({ cwd: ctx?.workspaceDir, ...fields, sessionKey, sessionId });
  try {
    const answer = await run(name, payload);
    return answer ? JSON.parse(answer) : undefined;
  } catch {
    return existsSync(guard.closed_mark) ? refusal : undefined;
  }
}

function run(name, payload) {
  const shell = process.platform === "win32"; // Where the hook is a .cmd file.
  const options = { shell, timeout: timeoutMs - 1000, maxBuffer: Infinity };
  return new Promise((resolve, reject) => {
    const program = shell ? `"${guard.hook}"` : guard.hook;
    const child = execFile(program, ["openclaw", name], options, (error, answer) =>
      error ? reject(error) : resolve(answer),
    );
    child.stdin.on("error", reject);
    child.stdin.end(payload);
  });
}

export default {
  id: "perdure",
  name: "perdure",
  register(api) {
    const blocked = { block: true, blockReason: UNCHECKED };
    api.on("before_tool_call", (event, ctx) => ask("before_tool_call", event, ctx, blocked), {
      timeoutMs,
    });

    const onPrompt = async ({ prompt }, ctx) => {
      await ask("before_agent_run", { prompt }, ctx);
      return { outcome: "pass" };
    };
    api.on("before_agent_run", onPrompt, { timeoutMs });

    for (const name of ["session_start", "session_end"]) {
      api.on(name, (event, ctx) => ask(name, event, ctx));
    }

    const withheld = { result: { content: [{ type: "text", text: UNCHECKED }], details: {} } };
    api.registerAgentToolResultMiddleware?.(
      ({ args, ...event }, ctx) => ask("tool_result", { ...event, params: args }, ctx, withheld),
      { runtimes: ["openclaw", "codex"] },
    );
  },
};
