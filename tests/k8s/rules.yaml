rules:
  - id: large-payments
    when: tool.name == "pay" && args.amount > 100
    action: ask
    wait: 1h
  - id: negative-payments
    when: tool.name == "pay" && args.amount < 0
    action: block
    reason: That is no payment.
