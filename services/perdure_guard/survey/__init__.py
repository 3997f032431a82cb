"""What the guard finds out about the agents on its machine, and about nothing else there.

scanning   which clients are wired, which tools are not (`shadow`), and how they are set up
           (`configs`, `pinning`)
lookout    whether the tools in `transcripts` and proxied traffic reached a hook (`quiet`)
"""
