import pytest

from worker import ConfigError, Runtime

ECHO = {"name": "Echo", "instruction": "Answer."}


async def test_a_configured_script_answers_by_input_and_repeats_its_last_step():
    options = {"replies": ["one", {"n": 2}], "when": {"urgent": ["now"]}}
    provider = {"kind": "scripted", "model": "m", "options": options}
    async with Runtime({"providers": {"default": provider}}) as runtime:
        values = [(await runtime.run(ECHO, text)).value for text in ("a", "so urgent", "b", "c")]
    assert values == ["one", "now", '{"n": 2}', '{"n": 2}']


async def test_an_empty_script_is_a_provider_error():
    async with Runtime({"providers": {"default": {"kind": "scripted", "model": "m"}}}) as runtime:
        assert "the script has no reply" in (await runtime.run(ECHO, "a")).failure.summary


@pytest.mark.parametrize(
    ("provider", "says"),
    [
        ({"kind": "scripted", "options": {"replys": []}}, "Did you mean 'replies'"),
        ({"kind": "opnai"}, "Did you mean 'openai'"),
        ({"base_url": "127.0.0.1:11434"}, "http://"),
        ({"base_url": "http://me:pw@127.0.0.1", "api_key_env": "K"}, "not both"),
        ({"api_key_env": "K", "api_key_file": "k"}, "not both"),
        ({"api_key_env": "sk-123"}, "not the key"),
        ({"params": {"max_tokens": 5}}, "limits.output_tokens"),
        ({"fallback": {"provider": "other"}}, "unknown provider"),
    ],
)
def test_a_slip_in_a_providers_settings_is_named(provider, says):
    with pytest.raises(ConfigError, match=says):
        Runtime({"providers": {"default": provider}})
