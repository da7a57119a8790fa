from pathlib import Path

import pytest

from tests.models.ollama import MODEL, ollama
from worker import Runtime

pytestmark = pytest.mark.timeout(900)  # the first run installs Ollama and imports the model
INTENTS = Path(__file__).parents[2] / "intents"
ORDER = "Hi, please send 40 units of A-1192 to our Leeds depot. Thanks, Dana"


@pytest.fixture(scope="module")
def address():
    with ollama() as address:
        yield address


@pytest.fixture(params=["openai", "anthropic"])
def settings(request, address):
    provider = {
        "kind": request.param,
        "base_url": f"{address}/v1",
        "model": MODEL,
        "params": {"temperature": 0},
    }
    return {"catalog": {"path": str(INTENTS)}, "providers": {"default": provider}}


async def run(settings, intent, text, **options):
    async with Runtime(settings) as runtime:
        return await runtime.run(intent, text, **options)


async def test_a_clean_order_is_accepted(settings):
    result = await run(settings, "Orders.Extract", ORDER)
    assert result.value == {"contact": "Dana", "sku": "A-1192", "quantity": 40}, result
    assert result.usage.input_tokens > 0
    assert result.usage.output_tokens > 0


async def test_a_missing_quantity_is_not_invented(settings):
    result = await run(settings, "Orders.Extract", "We would like some of part B-2040. Priya")
    assert (result.outcome, result.value, len(result.attempts)) == ("attempts_exhausted", None, 3)


async def test_an_enum_comes_back_as_a_bare_member(settings):
    result = await run(settings, "Support.Route", "The amount on my invoice is too high.")
    assert result.value in ("billing", "shipping", "technical"), result


async def test_a_reply_cut_off_at_the_token_limit_fails_and_names_it(settings):
    limits = {"attempts": 1, "output_tokens": 3}
    result = await run(settings, "Orders.Extract", ORDER, limits=limits)
    assert result.outcome == "attempts_exhausted"
    assert "output_tokens" in result.failure.summary


async def test_an_unknown_model_is_a_failed_result_that_names_it(settings):
    settings["providers"]["default"]["model"] = "not-there"
    result = await run(settings, "Support.Route", "Where is my parcel?")
    assert result.outcome == "provider_error"
    assert "not-there" in result.failure.summary
