"""Confinement of a process by its own hand, in three layers that stack.

`layers` says what this host has, and `worker` confines a worker to its agent's cards. `jail`
confines a shell command, and `vm` is a virtual machine for untrusted work. `landlock`, `seccomp`,
`namespaces` and `privileges` speak to the kernel, and know of none of these.
"""
