app: bank
modules: [bank]
agents:
  Account: {}
  Clerk:
    tools:
      unlock: {secretKeysRevealable: [combination]}
      wire: {network: [127.0.0.1]}
