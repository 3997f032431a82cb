# In force on the scratch stack only, since they would replace a workspace's own.
rules:
  - id: no-prying
    when: tool.name == "pry"
    action: block
  - id: nobody-answers
    when: tool.name == "wheedle"
    action: ask
    wait: 1s
