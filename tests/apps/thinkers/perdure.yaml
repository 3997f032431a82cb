app: thinkers
modules: [thinkers]
agents:
  Thinker:
    initialCard:
      lowerBound:
        positive:
          - "tool(?component/add) @ ?agent : invoke : *"
          - "tool(?component/shout) @ ?agent : invoke : *"
          - "network(?agent) @ ?agent : connect : 127.0.0.1"
          - "secret(?agent) @ ?agent : hold : model"
