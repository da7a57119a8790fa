import pytest

from worker.plugin import ToolSpec
from worker.providers import Attachment, Call, Prefix, ProviderSettings, Turn
from worker.providers.hosted import HostedProvider
from worker.providers.settings import Price
from worker.spending.worst_case import IMAGE_TOKENS, PDF_TOKENS, worst_case

PER_INPUT_TOKEN = Price(input=1e6, output=0, cache_write=1e6)
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def call(*turns, cap=10, **prefix):
    return Call(Prefix("m", "Say.", **prefix), turns or (Turn("user", "x"),), cap)


@pytest.mark.parametrize("api", [{}, {"api": "responses"}, {"kind": "anthropic"}], ids=str)
@pytest.mark.parametrize(
    "asked",
    [
        call(),
        call(Turn("user", '日本語"\n' * 500), wants_json=True, schema=SCHEMA),
        call(examples=(Turn("user", "a"), Turn("assistant", "b")) * 20, params={"seed": 1}),
        call(tools=(ToolSpec("find", "Finds.", SCHEMA),)),
    ],
)
def test_it_allows_a_token_for_each_byte_that_is_sent(api, asked):
    body = HostedProvider(ProviderSettings(**api)).api_for(asked.prefix).body(asked)
    assert worst_case(asked, PER_INPUT_TOKEN) >= len(body)


def test_an_attachment_counts_as_its_stated_figure_whatever_its_size():
    files = Attachment("image/png", "A" * 10**6), Attachment("application/pdf", url="https://a/b")
    extra = worst_case(call(Turn("user", "x", files)), PER_INPUT_TOKEN)
    assert extra - worst_case(call(), PER_INPUT_TOKEN) == IMAGE_TOKENS + PDF_TOKENS


def test_input_is_priced_as_a_write_to_the_cache():
    plain = worst_case(call(), PER_INPUT_TOKEN)
    assert worst_case(call(), Price(input=1e6, output=0)) == 1.25 * plain


def test_each_choice_may_use_the_whole_output_cap():
    assert worst_case(call(cap=100, params={"n": 3}), Price(input=0, output=1e6)) == 300
