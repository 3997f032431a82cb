RULES = """
rules:
  - {id: no-force, when: 'commands.exists(c, "--force" in c.args)', action: block, reason: Forced.}
  - {id: tripwire, when: 'commands.exists(c, c.program == "tripwire")', action: lockdown}
  - {id: deploys, when: 'commands.exists(c, c.program == "deploy")', action: ask, wait: 1h}
  - id: mine
    when: commands.exists(c, c.program == "mine")
    action: ask
    decider: user
  - id: reviewed
    when: commands.exists(c, c.program == "fetch")
    action: ask
    decider: reviewer
    reviewer_may_approve: true
    wait: 1h
  - id: lenient
    when: commands.exists(c, c.program == "lenient")
    action: ask
    on_timeout: allow
  - {id: injected, stage: result, when: result.injection_score > 0.9, action: block}
"""
