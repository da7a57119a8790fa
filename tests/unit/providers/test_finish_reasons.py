import pytest

from worker.providers.openai import OpenAIProvider
from worker.providers.settings import ProviderSettings


@pytest.mark.parametrize(
    ("reason", "finish"),
    [("MAX_TOKENS", "cut_off"), ("Length", "cut_off"), ("STOP", "stop"), (None, "stop")],
)
def test_a_finish_reason_is_read_in_any_case(reason, finish):
    body = {"choices": [{"message": {"content": "Once up"}, "finish_reason": reason}]}
    assert OpenAIProvider(ProviderSettings(model="m")).read(body).finish == finish
