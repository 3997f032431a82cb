// Runs beside the page, out of its reach. It asks the worker about a prompt, and tells the user.

let failsClosed = false;

async function askWorker(texts) {
  try {
    const answer = await chrome.runtime.sendMessage({ texts });
    failsClosed = answer.failsClosed;
    return answer;
  } catch {
    const reason = "The prompt is too large, or the extension has changed. Load this page again.";
    return { outcome: chrome.runtime?.id ? "refuse" : "unchecked", reason };
  }
}

/** The texts that may leave, or null. */
async function decide(typed) {
  const { outcome, reason, texts } = await askWorker(typed);
  if (outcome === "unchecked") {
    const heading = failsClosed ? "Not sent: it could not be checked" : "Sent without a check";
    showNotice(heading, `${reason} Run \`perdure doctor\` for the fix.`);
    return failsClosed ? null : typed;
  }
  if (outcome === "refuse") {
    showNotice("Not sent", reason);
    return null;
  }
  if (outcome === "ask" && !confirm(`${reason}\n\nSend this prompt?`)) return null;
  if (texts) showNotice("Sent with parts redacted", reason);
  else if (reason && outcome === "send") showNotice("Sent, and flagged", reason);
  return texts ?? typed;
}

document.addEventListener("perdure-prompt", async ({ detail }) => {
  const { id, texts } = JSON.parse(detail);
  const answer = JSON.stringify(await decide(texts));
  document.dispatchEvent(new CustomEvent(`perdure-${id}`, { detail: answer }));
});

// The guard starts while the user types.
askWorker();
