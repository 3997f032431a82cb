"""Runs on a developer's machine, and puts its coding agents' calls through the gate.

It uses no subject: machines never talk to NATS. This module stays empty: every hook imports it.

The ways in
    hook         asks the `daemon` over the `wire`, where `hooks` answers, in the `clients`' words
    mcp          in front of a server: over stdio with its `own_gate`, or on the `loopback` port
    proxies      in front of models' APIs, on that port. `routes` says what is behind it
    browser      prompts to chat sites
    jail         a confined shell command, and `sandbox`, a virtual machine
Behind them
    gate         judges a call, screens a result, and puts their events in the `inbox`
    workspace    gives rules, and takes holds and events: `standalone`, or `enrolled`
Beside them
    install      wires the clients
    survey       finds those that are not wired, or have gone quiet
    __main__     lists the steps of `perdure guard`
"""
