app: shop
modules: [shop]
agents:
  Order:
    env: {REGION: north}
    files:
      - {path: /terms.txt, source: terms.txt}
    tools:
      charge:
        middleware: [{name: cap}]
      ship: {}
      wire: {}
      stamp: {filesystemAccess: allowed}
      unlock: {secretKeysRevealable: [door]}
  Buyer:
    initialCard:
      lowerBound:
        positive:
          - "network(?agent) @ ?agent : connect : prices.example"
          - "agent(?component/Clerk) @ ?agent : invoke : *"
          - "tool(?component/ship) @ ?agent : invoke : *"
