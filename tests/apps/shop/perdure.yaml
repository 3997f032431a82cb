app: shop
modules: [shop]
agents:
  Returns:
    tools:
      look_up_order: {}
      ask_model: {}
      book_pickup: {}
      refund: {network: [127.0.0.1]}
      email: {}
      close_account: {}
    initialCard:
      lowerBound:
        positive:
          - "tool(?component/*) @ ?agent : invoke : *"
          - "filesystem(?agent) @ ?agent : * : /workspace/**"
      upperBound:
        negative:
          - "tool(?component/close_account) @ ?agent : invoke : *"
