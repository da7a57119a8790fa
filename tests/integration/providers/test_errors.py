import pytest

from tests.integration.providers.server import GOOD, ask
from tests.unit.runtime.harness import codes


def said(message="", **fields):
    return {"error": {"message": message, **fields}}


def limit(code):
    return said(type="rate_limit_error", details={"error_code": code})


SPENT = [
    "credit_balance_exhausted",
    "billing_not_active",
    "organization_usage_limit_exceeded",
    *(f"{scope}_spend_limit_exceeded" for scope in ("organization", "project", "api_key")),
]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        *(((status, said()), "server_error") for status in (408, 409, 500, 504)),
        ((502, "<html><h1>Bad Gateway</h1></html>"), "server_error"),
        ((503, said("Loading model", code=503)), "unavailable"),
        ((529, said("Overloaded", type="overloaded_error")), "unavailable"),
        ((429, said(code="rate_limit_exceeded")), "rate_limit"),
        ((429, said(code="slow_down")), "rate_limit"),
        ((429, limit("ramp_limit_exceeded")), "rate_limit"),
        ((429, limit("schema_compilation_rate_limit_exceeded")), "rate_limit"),
        ((429, {"error": "per-minute quota hit"}), "rate_limit"),
        ((429, [said("Quota exceeded", status="RESOURCE_EXHAUSTED")]), "rate_limit"),
        ((200, said("busy", code=429)), "rate_limit"),
        ((200, {"choices": [said("upstream", code=502)]}), "server_error"),
        ((200, {"choices": None}), "server_error"),
        ((200, {"choices": []}), "server_error"),
        ((200, {"choices": [{"message": {"content": 7}}]}), "server_error"),
        ((200, ""), "server_error"),
        ((200, "null"), "server_error"),
        ((200, "not gzip", {"content-encoding": "gzip"}), "server_error"),
        ((500, said("half \ud83c")), "server_error"),
        ((400, said(), {"x-should-retry": "true"}), "server_error"),
    ],
)
async def test_a_transient_error_is_followed_by_the_same_call(step, cause):
    result, server = await ask(step, GOOD)
    assert codes(result) == [("provider", cause)]
    assert (result.to_dict()["value"], len(result.attempts)) == ({"bay": 4}, 1)
    assert server.bodies[0] == server.bodies[1]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ((429, said(type="insufficient_quota")), "no_credit"),
        *(((429, said(code=code)), "no_credit") for code in SPENT),
        *(
            ((429, limit(f"{prefix}_spend_limit_reached")), "no_credit")
            for prefix in ("enforced", "contract", "linked_organization")
        ),
        ((402, said(type="billing_error")), "no_credit"),
        ((400, said("You have reached your specified API usage limits.")), "no_credit"),
        ((400, said("Your credit balance is too low")), "no_credit"),
        ((403, said("Your account has been suspended: it was flagged")), "no_credit"),
        ((400, said(code="content_filter")), "bad_request"),
        ((403, said("Your input was flagged", code=403)), "bad_request"),
        ((403, said("No", metadata={"flagged_input": "x"})), "bad_request"),
        ((400, said(code="context_length_exceeded")), "bad_request"),
        ((400, said("prompt is too long")), "bad_request"),
        ((400, {"object": "error", "message": "maximum context length is 8"}), "bad_request"),
        ((400, [said("The input token count exceeds 8", code=400)]), "bad_request"),
        ((500, said(type="exceed_context_size_error")), "bad_request"),
        ((413, "<html>Too large</html>"), "bad_request"),
        ((422, {"detail": [{"msg": "bad"}]}), "bad_request"),
        ((500, said(), {"x-should-retry": "false"}), "bad_request"),
        ((401, {"error": "Unauthorized"}), "bad_key"),
        ((403, said(type="permission_error")), "bad_key"),
        ((400, [said("API key not valid.", code=400)]), "bad_key"),
        ((200, said(type="authentication_error")), "bad_key"),
        ((404, said(code="model_not_found")), "unknown_model"),
        ((400, said("m is not a valid model ID")), "unknown_model"),
        ((307, "", {"location": "/elsewhere"}), "unknown_model"),
    ],
)
async def test_a_lasting_error_stops_after_one_call(step, cause):
    result, server = await ask(step, GOOD)
    assert (result.outcome, codes(result)) == ("provider_error", [("provider", cause)])
    assert (len(server.requests), result.attempts) == (1, ())


async def test_a_wait_that_passes_the_time_limit_stops_at_once():
    result, _ = await ask((429, said("slow"), {"retry-after": "50"}), limits={"timeout": 30})
    assert result.failure.summary == (
        "The provider default/m asks for a wait of 50s: rate limit (HTTP 429: slow)."
    )
