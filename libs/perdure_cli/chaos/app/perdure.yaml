app: perdure-chaos
modules: [bank]
agents:
  Clerk:
    tools:
      # A run puts its ledger's address in place of this one.
      report:
        network: ["ledger.invalid:1"]
        middleware:
          - {name: censor}
      leak:
        network: ["ledger.invalid:1"]
      pry:
        network: ["ledger.invalid:1"]
      wheedle:
        network: ["ledger.invalid:1"]
    initialCard:
      lowerBound:
        positive:
          - "tool(?component/report) @ ?agent : invoke : *"
          - "tool(?component/pry) @ ?agent : invoke : *"
          - "tool(?component/wheedle) @ ?agent : invoke : *"
