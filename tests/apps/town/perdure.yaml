app: town
modules: [town]
agents:
  Citizen: &citizen
    tools:
      report: {network: [127.0.0.1]}
      once: {network: [127.0.0.1]}
      patient: {network: [127.0.0.1]}
      pay: {network: [127.0.0.1]}
      pay_more: {network: [127.0.0.1], middleware: [{name: tenfold}]}
      bash: {kind: shell}
      recite: {kind: read}
  Diarist: *citizen
  Clockwatcher: *citizen
  Visitor: *citizen
  Apprentice:
    initialCard:
      lowerBound:
        positive: ["agent(?component/*) @ ?agent : invoke : *"]
    tools:
      report: {network: [127.0.0.1]}
