import json

import pytest

from worker.providers import causes


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after-ms": "soon", "retry-after": "1.5"}, 1.5),
        ({"retry-after": "Tue, 05 Jan 2027 10:00:30 GMT"}, 30),
        ({"retry-after": "Tue, 05 Jan 2027 09:00:00 GMT"}, None),
        ({"retry-after": "1e9"}, 3600),
        *(({"retry-after": hint}, None) for hint in ("-1", "nan", "inf", "")),
        ({}, None),
    ],
)
def test_wait_hints(monkeypatch, headers, seconds):
    monkeypatch.setattr(causes.time, "time", lambda: 1799143200)
    assert causes.retry_after(headers) == seconds


def classify(status, message, cap=4096, **fields):
    body = json.dumps({"error": {"message": message, **fields}})
    return causes.classify(status, {}, body, output_cap=cap)


def wrapped(message, **fields):
    return {"metadata": {"raw": json.dumps({"error": {"message": message, **fields}})}}


WINDOW = "This model's maximum context length is 8192 tokens. However, you requested"


@pytest.mark.parametrize(
    ("status", "message", "fields"),
    [
        (413, "", {}),
        (400, "Too much.", {"code": "context_length_exceeded"}),
        (400, f"{WINDOW} 13096 tokens (9000 in the messages, 4096 in the completion).", {}),
        (400, f"{WINDOW} 9096 tokens (5000 in the messages, 4096 in the completion).", {}),
        (400, "input length and `max_tokens` exceed context limit: 199000 + 4096 > 200000", {}),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", {}),
        (400, "Input is too long for requested model.", {}),
        (400, "Please reduce the length of the messages or completion.", {}),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum", {}),
        (400, "Invalid 'messages[1].content': string too long.", {}),
        (429, "Request too large for m on tokens per min (TPM): Limit 9000, Requested 41000.", {}),
        (429, "Rate limit reached. Limit 6,000, Used 0, Requested 7,500.", {}),
        (400, "The input (9000 tokens) is longer than the model's context length (8192).", {}),
        (400, "This model's maximum prompt length is 8192 but the request contains 9000.", {}),
        (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193.", {}),
        (422, "Input validation error: `inputs` must have less than 4096 tokens.", {}),
        (400, "InvalidParameter: Range of input length should be [1, 30720]", {}),
        (400, "Invalid request: Your request exceeded model token limit: 8192", {}),
        (400, "The model is loaded with context length of only 4096 tokens.", {}),
        (400, "Unable to submit request because the input token count is 9000.", {}),
        (400, "Content Exists Risk", {}),
        (400, "Output blocked by content filtering policy", {}),
        (400, "The prompt triggered the content management policy.", {"param": "prompt"}),
        (400, "No.", {"code": "invalid_prompt"}),
        (400, "messages.0.content.0.image.source.base64: image exceeds 5 MB maximum", {}),
        (400, "The PDF specified was not valid.", {}),
        (400, "Invalid value.", {"param": "messages[1].content[1].file.file_data"}),
        (400, "Timeout while downloading https://example.com/a.", {}),
        (404, "No endpoints found that support image input", {}),
        (500, "image input is not supported - hint: provide the mmproj", {}),
        (400, "Provider returned error", wrapped("prompt is too long")),
        (400, "Provider returned error", wrapped("No.", code="context_length_exceeded")),
    ],
)
def test_a_refusal_that_blames_the_input(status, message, fields):
    error = classify(status, message, **fields)
    assert (error.cause, error.blames_input) == ("bad_request", True)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "`temperature` is deprecated for this model."),
        (400, "Unknown parameter: 'moderation'."),
        (400, "Invalid schema for response_format 'T': 'required' lacks 'image' and 'flagged'."),
        (400, "Invalid 'tools[0].function.description': string too long."),
        (400, "The compiled grammar is too large."),
        (404, "No endpoints found that support tool use."),
        (404, "No endpoints found that can handle the requested parameters."),
        (500, "tools param requires --jinja flag"),
        (400, "1 validation error: {'loc': ('body', 'seed')} File \"/vllm/utils.py\", line 5"),
        (400, "Thinking is not enabled for models/m-image-preview."),
        (400, "max_tokens is too large: 99999. This model supports at most 16384."),
        (400, "max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens"),
        (400, "`max_tokens` must be at most `8192`, which is less than the `context_window`"),
        (400, f"{WINDOW} 20010 tokens (10 in the messages, 20000 in the completion)."),
        (400, f"{WINDOW} about 20010 tokens (10 of text input, 20000 in the output)."),
        (400, "'max_tokens' is too large: 20000. This model's maximum context length is 8192."),
        (400, "input length and `max_tokens` exceed context limit: 30 + 200000 > 200000"),
        (429, "Request too large for m on tokens per min (TPM): Limit 9000, Requested 20000."),
        (413, "Request too large for m on tokens per minute (TPM): Limit 6000, Requested 20090."),
    ],
)
def test_a_refusal_that_blames_a_setting(status, message):
    error = classify(status, message, cap=20_000)
    assert (error.cause, error.blames_input) == ("bad_request", False)


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (429, "Rate limit reached: Limit 9000, Used 8000, Requested 2000.", "rate_limit"),
        (429, "Rate limit reached. Try again in 2s, or raise your spend limit.", "rate_limit"),
        (429, "You exceeded your current quota, check your billing details.", "rate_limit"),
        (429, "Too many tokens, please wait before trying again.", "rate_limit"),
        (429, "Your project has exceeded its monthly spending cap.", "no_credit"),
        (429, "Your prepayment credits are depleted.", "no_credit"),
        (429, "Quota exceeded for metric: free_tier_requests, limit: 0", "no_credit"),
        (498, "Flex tier capacity exceeded.", "unavailable"),
        (400, "The provided model identifier is invalid.", "unknown_model"),
        (500, "Could not open a file.", "server_error"),
        (424, "The system encountered an unexpected error. Try again.", "server_error"),
        (499, "The operation was cancelled.", "server_error"),
    ],
)
def test_trouble_that_is_not_the_requests(status, message, cause):
    assert classify(status, message).cause == cause


def test_a_wait_is_read_from_the_body_also_behind_a_gateway():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7.5s"}]
    assert classify(429, "Slow.", details=details).retry_after == 7.5
    assert classify(429, "Slow.", **wrapped("Slow.", details=details)).retry_after == 7.5


@pytest.mark.parametrize("raw", ["No top_k.", {"error": {"message": "No top_k."}}])
def test_the_message_behind_a_gateways_is_shown(raw):
    error = classify(400, "Provider returned error", metadata={"raw": raw})
    assert str(error) == "bad request (HTTP 400: Provider returned error: No top_k)"
