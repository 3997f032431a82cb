name: perdure
version: "1"
description: Puts each tool call, and its result, through perdure's guard.
provides_hooks:
  - pre_tool_call
  - transform_tool_result
  - pre_llm_call
  - on_session_start
  - on_session_finalize
