"""What shell text would run and touch, told without running it.

`words` and `tokens` cut the text as bash does, `grammar` has tree-sitter-bash arrange the tokens,
and `walk` follows the tree. Whatever cannot be told makes the call opaque. Nothing is guessed.
`plain` reads the simplest scripts by itself, and `memory` is the way in.
"""
