"""The VM sandbox: a real virtual machine for untrusted work. See docs/sandbox.md.

`sandboxes` keeps the open ones, for a guard or an executor. A `machine` is one QEMU, which
`launch` starts and confines, and `guest` is the program that answers from inside it.
"""
