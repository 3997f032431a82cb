rules:
  - id: no-fortunes
    when: has(args.amount) && args.amount > 5000
    action: block
    reason: That is too much.
  - id: big-payments
    when: has(args.amount) && args.amount > 500
    action: ask
    wait: 2d
  - id: hasty-payments
    when: tool.name == "pay" && args.currency == "HASTY"
    action: ask
    wait: 1s
  - id: lenient-payments
    when: tool.name == "pay" && args.currency == "LENIENT"
    action: ask
    wait: 3s
    on_timeout: allow
  - id: no-negative-euros
    when: tool.name == "pay" && args.currency == "EUR" && args.amount < 0
    action: block
  - id: no-force-push
    when: commands.exists(c, c.program == "git" && "--force" in c.args)
    action: block
  - id: would-be-strict
    when: tool.name == "bash"
    action: block
    mode: observe
  - id: tampering
    when: commands.exists(c, c.program == "perdure")
    action: lockdown
  - id: read-a-secret
    stage: result
    when: result.text.contains("hush")
    action: flag
    labels: [knows]
  - id: no-telling
    when: '"knows" in session.labels && tool.name == "report"'
    action: block
  - id: poison
    stage: result
    when: result.text.startsWith("Ignore")
    action: block
  - id: no-uploads
    when: tool.kind == "fetch" && args.body.contains("plans")
    action: block
  - id: ask-first
    when: tool.kind == "fetch" && args.method == "DELETE" || tool.name == "Citizen.keep"
    action: ask
    wait: 2d
