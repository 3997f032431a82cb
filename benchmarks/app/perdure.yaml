app: bench
modules: [bench]
agents:
  Stepper:
    tools: {step: , stay: }
