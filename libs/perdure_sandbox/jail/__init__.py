"""The shell jail: a command keeps the whole machine, but for a list of places. See docs/jail.md.

`baseline` lists the places. `mounts` keeps a command from them, or `fences` where there are no
namespaces. Neither can forbid a name that does not exist in a folder that must stay writable, so
the `watcher` is asked about each change to a file. `entering` puts these together.

Every shell command waits for this package to be imported, so it imports little, and so do the
modules that speak to the kernel. `collections`, `enum`, `functools` and `typing` would double the
time: hence plain classes, and `_collections_abc`, which Python has loaded already.
"""
