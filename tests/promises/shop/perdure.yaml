app: shop
modules: [shop]
agents:
  Till:
    files:
      - {path: /prices.txt, source: prices.txt, permissions: read-only}
    tools:
      stamp: {filesystemAccess: allowed}
      refund: {}
      unlock: {secretKeysRevealable: [combination]}
  Tally: {}
