app: "starter"
modules: [notebook]
agents:
  Notebook:
    # Authority stands here, so code cannot grant itself any. With no `initialCard`, the agent may
    # call the tools listed for it and use its files under /workspace, and nothing else.
    tools:
      write_down:
        filesystemAccess: allowed
