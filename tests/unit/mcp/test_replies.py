"""The providers' rarer shapes. Each is built by its provider's library, where we have that."""

from anthropic.types.beta import BetaUsage
from openai.types.responses import ResponseErrorEvent
from openai.types.responses.response_input_item import LocalShellCallOutput

from perdure_guard.proxies.replies import reply_in, results_in


def read(provider, *events):
    return reply_in(provider, iter(events))


def test_an_error_in_a_stream_of_responses_is_kept():
    event = ResponseErrorEvent(type="error", code="server_error", message="No.", sequence_number=3)
    assert read("openai", event.to_dict()).error["code"] == "server_error"


def test_the_output_of_a_local_shell_call_answers_that_call():
    output = LocalShellCallOutput(type="local_shell_call_output", id="call-1", output="{}")
    assert list(filter(None, results_in({"input": [output.to_dict()]}))) == ["call-1"]


def test_the_tokens_of_a_compaction_are_counted():
    own = {"input_tokens": 10, "output_tokens": 5}
    cache = {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    compaction = {"type": "compaction", "input_tokens": 900, "output_tokens": 70} | cache
    usage = BetaUsage(**own, iterations=[compaction, {"type": "message"} | own | cache])
    counted = read("anthropic", {"usage": usage.to_dict()}).usage
    assert (counted.input_tokens, counted.output_tokens) == (910, 75)


def test_gemini_counts_what_its_own_tools_brought_as_input():
    usage = {"promptTokenCount": 10, "toolUsePromptTokenCount": 900}
    assert read("gemini", {"usageMetadata": usage}).usage.input_tokens == 910


def test_a_prompt_that_gemini_blocks_has_its_reason():
    assert read("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}).stop == "SAFETY"
