import pytest

from tests.unit.providers.test_hosted import ask
from tests.unit.runtime.harness import no_backoff, run  # noqa: F401
from worker.providers import Reply

WHOLE = "STOP eos eos_token end_turn stop_sequence COMPLETE tool_calls function_call"
MEANINGS = [
    *((reason, "stop") for reason in (*WHOLE.split(), None, "")),
    *((reason, "cut_off") for reason in ("MAX_TOKENS", "Length", "model_length")),
    *((reason, "refused") for reason in ("content_filter: RECITATION", "SAFETY", "refusal")),
    *((reason, "discarded") for reason in ("insufficient_system_resource", "aborted", "new", 7)),
]


@pytest.mark.parametrize(("reason", "finish"), MEANINGS)
async def test_only_a_reason_known_to_be_whole_gives_an_answer(reason, finish):
    choice = {"message": {"content": "The refund is 12"}, "finish_reason": reason}
    result, _ = await ask("openai", {"choices": [choice]})
    expected = {"stop": "The refund is 12", "refused": None}.get(finish, "Four.")
    assert (result.value, [one.code for one in result.issues]) == (
        expected,
        [finish] * (finish != "stop"),
    )


@pytest.mark.parametrize(("reason", "finish"), MEANINGS)
async def test_a_plugins_reply_is_read_in_the_same_way(reason, finish):
    reply = Reply('{"bay": 4}', reason)
    result, _ = await run([reply])
    assert (reply.finish, result.success) == (finish, finish == "stop")


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "content_filter: PROHIBITED_CONTENT"},
        {
            "message": {"content": "x"},
            "finish_reason": "stop",
            "native_finish_reason": "RECITATION",
        },
    ],
)
async def test_a_filter_is_seen_without_a_message_and_behind_a_gateway(choice):
    result, calls = await ask("openai", {"choices": [choice]})
    assert (result.outcome, calls) == ("refused", 1)
