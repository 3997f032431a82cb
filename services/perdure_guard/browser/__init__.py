"""The browser extension, and the guard's side of it. See docs/browser.md.

extension/   what the browser loads
pairing      gives this machine's copy an id, and tells the browsers that only it may call
host         the process that a browser starts for it, and their messages
prompts      one prompt, put through the gate
"""
