app: support
modules: [support]
agents:
  Support:
    env:
      OPENAI_BASE_URL: https://api.openai.com/v1
    tools:
      look_up_order: {}
      refund:
        middleware: [{name: refund-limit}]
    initialCard:
      lowerBound:
        positive:
          - "tool(?component/*) @ ?agent : invoke : *"
          - "env(?agent) @ ?agent : read : OPENAI_BASE_URL"
          - "network(?agent) @ ?agent : connect : api.openai.com:443"
          - "secret(?agent) @ ?agent : hold : openai"
