app: mirror
modules: [mirror]
agents:
  Mirror:
    tools:
      polish: {}
