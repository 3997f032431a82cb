app: workshop
modules: [workshop, tools]
agents:
  Worker:
    env: {COLOUR: blue}
    tools:
      report: {network: [127.0.0.1]}
      report_blocking: {network: [127.0.0.1]}
      report_once: {network: [127.0.0.1]}
      flaky: {network: [127.0.0.1]}
      guarded:
        network: [127.0.0.1]
        middleware: [{name: ask-outside, network: [127.0.0.1]}]
      echo:
      fail:
      misbehave:
      misbehave_briefly:
      peek:
  Scribe:
    files:
      - {path: /protected/cable.txt, source: cable.txt, permissions: read-only}
    tools:
      append: {filesystemAccess: allowed, network: [127.0.0.1]}
      shell: {filesystemAccess: allowed}
      peek:
  Layered:
    middleware: [{name: outer}]
    tools:
      echo:
        middleware: [{name: inner}]
      fail:
