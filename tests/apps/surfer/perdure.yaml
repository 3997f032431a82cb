app: surfer
modules: [surfer]
agents:
  Surfer:
    tools:
      fetch:
        network: ["127.0.0.1"]
        secretKeysReadable: [token, barred]
      fetch_blocking:
        network: ["127.0.0.1"]
        secretKeysReadable: [token]
      fetch_offline:
        secretKeysReadable: [token]
      spill:
        filesystemAccess: allowed
        secretKeysRevealable: [token, barred, absent]
      remember:
        secretKeysRevealable: [token]
      pry:
        secretKeysReadable: [token]
      signed:
        middleware: [{name: sign, secretKeysRevealable: [token]}]
    initialCard:
      lowerBound:
        positive:
          - "tool(?component/*) @ ?agent : invoke : *"
          - "filesystem(?agent) @ ?agent : * : /workspace/**"
          - "network(?agent) @ ?agent : connect : 127.0.0.1"
          - "secret(?agent) @ ?agent : hold : token"
          - "secret(?agent) @ ?agent : hold : team/rotating"
          - "secret(?agent) @ ?agent : hold : absent"
      upperBound:
        negative:
          - "secret(?agent) @ ?agent : * : barred"
