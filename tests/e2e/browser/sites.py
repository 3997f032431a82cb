"""Stand-ins for the three sites. The browser is given them in place of the network."""

import json
from urllib.parse import parse_qs, urlsplit

HOSTS = {"chatgpt": "chatgpt.com", "claude-ai": "claude.ai", "gemini-web": "gemini.google.com"}

_POST = (
    """const post = (path, body) => fetch(path, {method: "POST", body: JSON.stringify(body)});"""
)
_SEND = {
    "chatgpt.com": """async (text) => {
        const message = {author: {role: "user"}, content: {parts: [{asset_pointer: "a"}, text]}};
        await post("/backend-api/f/conversation/prepare", {partial_query: message});
        const body = JSON.stringify({action: "next", messages: [message]});
        await fetch(new Request("/backend-api/f/conversation", {method: "POST", body}));
    }""",
    "claude.ai": """async (text) => {
        const chat = "/api/organizations/o/chat_conversations/c";
        const titled = () => post(`${chat}/title`, {message_content: text});
        await Promise.all([post(`${chat}/completion`, {prompt: text, attachments: []}), titled()]);
    }""",
    "gemini.google.com": """(text) => new Promise((sent, failed) => {
        const request = new XMLHttpRequest();
        request.open("POST", "/_/BardChatUi/data/a.BardFrontendService/StreamGenerate?rt=c");
        request.setRequestHeader("Content-Type", "application/x-www-form-urlencoded");
        request.onreadystatechange = () =>
            request.readyState === 4 && (request.status === 200 ? sent() : failed());
        const asked = JSON.stringify([null, JSON.stringify([[text, 0], ["en"]])]);
        request.send(new URLSearchParams({"f.req": asked, at: "t"}).toString());
    })""",
}
_PAGE = """<!doctype html><meta charset="utf-8"><title>Stand-in</title>
<textarea></textarea><button id="send">Send</button><output></output>
<script nonce="n">{post} const send = {send}, shown = document.querySelector("output");
document.querySelector("#send").onclick = () => {{
    shown.value = "";
    send(document.querySelector("textarea").value).then(() => "sent", () => "failed")
        .then((outcome) => shown.value = outcome);
}};</script>"""
_POLICY = "default-src 'self'; script-src 'nonce-n'; require-trusted-types-for 'script'"


class Sites:
    def __init__(self):
        self.bodies = []
        """Of every request that left a page."""
        self.prompts = []

    async def serve(self, route):
        request, url = route.request, urlsplit(route.request.url)
        if request.method == "POST":
            self.bodies.append(request.post_data)
            self.prompts += _prompts_in(url.path, request.post_data)
            await route.fulfill(body="{}")
        else:
            page = _PAGE.format(post=_POST, send=_SEND[url.hostname])
            headers = {"Content-Type": "text/html", "Content-Security-Policy": _POLICY}
            await route.fulfill(body=page, headers=headers)


def _prompts_in(path, body):
    if path.endswith("/conversation"):
        return [message["content"]["parts"][1] for message in json.loads(body).get("messages", ())]
    if path.endswith("/completion"):
        return [json.loads(body)["prompt"]]
    if path.endswith("/StreamGenerate"):
        return [json.loads(json.loads(parse_qs(body)["f.req"][0])[1])[0][0]]
    return []
