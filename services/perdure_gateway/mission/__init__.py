"""The server's side of the Mission page. The mission itself is the CLI's, and runs as a process.

`desk` starts and follows that process, and `shelf` reads what earlier ones left. `lobby` serves
the page alone, for `perdure demo --web`, and `replay` makes one file of it.
"""
