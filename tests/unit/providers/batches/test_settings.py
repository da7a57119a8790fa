import jsonschema
import pytest
from pydantic import ValidationError

from worker.providers import ProviderSettings
from worker.providers.hosted import HostedProvider

LOOPBACK = {"base_url": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize(
    ("batch", "gather"), [(True, 60), ({}, 60), ({"gather": "5s"}, 5), (False, None), (None, None)]
)
def test_batch_is_a_switch_or_has_settings(batch, gather):
    settings = ProviderSettings(batch=batch)
    assert (settings.batch and settings.batch.gather) == gather
    assert (HostedProvider(settings).batches is None) == (gather is None)
    jsonschema.validate({"batch": batch}, ProviderSettings.model_json_schema())


@pytest.mark.parametrize(
    "keys",
    [{"vendor": "openai"}, {"vendor": "anthropic"}, LOOPBACK, LOOPBACK | {"kind": "anthropic"}],
)
def test_the_inventors_and_compatible_servers_have_batches(keys):
    assert HostedProvider(ProviderSettings(batch=True, **keys)).batches


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": "scripted"}, "batch is for kind: openai or anthropic, not scripted"),
        ({"vendor": "mistral"}, "vendors openai and compatible, but the vendor is mistral"),
        ({"base_url": "https://api.groq.com/openai/v1"}, "the vendor is groq"),
        ({"vendor": "anthropic", "kind": "openai"}, "under kind: openai"),
        (LOOPBACK | {"auth": {"kind": "aws"}}, "not auth"),
    ],
)
def test_a_provider_with_no_such_api_is_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        ProviderSettings(batch=True, **keys)
