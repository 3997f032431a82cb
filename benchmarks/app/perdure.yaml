app: bench
modules: [bench]
agents:
  Stepper:
    tools: {step: , stay: , knock: {network: [127.0.0.1]}}
  Writer:
    tools: {step: }
