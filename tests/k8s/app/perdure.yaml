app: load
modules: [load]
agents:
  Counter:
    tools: {work: , linger: , pay: }
