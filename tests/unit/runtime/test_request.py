import json

import pytest
from msgspec.structs import replace

from worker.providers import Attachment
from worker.runtime.policy import LIBRARY
from worker.runtime.request import decode_request
from worker.runtime.result import read_result


def written(**keys):
    return json.dumps({"id": "r-1", "intent": "T", "input": "x"} | keys).encode()


def attached(**keys):
    return written(attachments=[{"media_type": "image/png"} | keys])


def test_every_key_is_read():
    payload = written(
        version=3,
        limits={"attempts": 1, "timeout": "2s"},
        deadline="2027-01-05T11:00:00+01:00",
        context={"a": 1},
        attachments=[{"media_type": "Image/PNG", "data": "aG\nk="}],
    )
    request = decode_request(b"\xef\xbb\xbf" + payload, "t-0-1", LIBRARY)
    assert (request.id, request.version, request.context) == ("r-1", "3", {"a": 1})
    assert (request.limits.attempts, request.limits.timeout) == (1, 2.0)
    assert request.deadline == 1799143200
    assert request.attachments == (Attachment("image/png", "aGk="),)


def test_only_intent_and_input_are_needed():
    request = decode_request(b'{"intent": "T", "input": null}', "t-0-1", LIBRARY)
    assert (request.id, request.input) == ("t-0-1", None)


@pytest.mark.parametrize(
    ("payload", "says"),
    [
        (b"", "not valid JSON"),
        (b'{"id": "r-1", "intent"', "not valid JSON"),
        (b"\xff\xfe{\x00", "not UTF-8"),
        (b"[1]", "a JSON object"),
        (b'"text"', "a JSON object"),
        (b"[" * 100_000, "limit of 64"),
        (b'{"input": 1}', "no `intent`"),
        (b'{"intent": "T"}', "no `input`"),
        (written(id=[1]), "`id` must be a string"),
        (written(id="x" * 1025), "1,024"),
    ],
    ids=range(10),
)
def test_a_record_without_a_readable_id_gets_the_default_one(payload, says):
    refused = decode_request(payload, "t-0-1", LIBRARY)
    assert (refused.stop.failure.reason, refused.id) == ("invalid_request", "t-0-1")
    assert says in refused.stop.failure.summary


@pytest.mark.parametrize(
    ("payload", "says"),
    [
        (written(inputs=1), "Did you mean 'input'?"),
        (written(intent=7), "`intent` must be a string"),
        (written(version=1.1), "`version` must be a string"),
        (written(input="Zo\ud83c"), "lone surrogate"),
        (written(input=float("nan")), "NaN"),
        (written(input=json.loads("[" * 64 + "]" * 64)), "limit of 64"),
        (b'{"id": "r-1", "intent": "T", "input": 1, "input": 2}', "repeated"),
        (b'{"id": "r-1", "intent": "T", "input": 7e400}', "out of range"),
        (written(limits=3), "`limits`"),
        (written(limits={"attempts": 0}), "attempts"),
        (written(limits={"attempts": True}), "attempts"),
        (written(limits={"atempts": 1}), "Did you mean 'attempts'?"),
        (written(limits={"timeout": "soon"}), "duration"),
        (written(limits={"cost": 10**400}), "cost"),
        (written(deadline="2027-01-05T10:00:00"), "with its zone"),
        (written(deadline=17), "`deadline`"),
        (written(attachments={}), "`attachments`"),
        (attached(name="a"), "`attachments`"),
        (attached(), "either `data` or `url`"),
        (attached(data=" \n"), "either `data` or `url`"),
        (attached(data="aGk=", url="https://example.com/a"), "either `data` or `url`"),
        (attached(data="é!"), "not base64"),
        (attached(url="/a.png"), "https://"),
        (attached(media_type="video/mp4", data="aGk="), "`media_type`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_request_keeps_its_id_and_names_the_cause(payload, says):
    refused = decode_request(payload, "t-0-1", LIBRARY)
    assert (refused.stop.failure.reason, refused.id) == ("invalid_request", "r-1")
    assert says in refused.stop.failure.summary


def test_the_size_limit_is_exact_and_named():
    assert decode_request(written(), "d", replace(LIBRARY, max_request_bytes=42)).input == "x"
    failure = decode_request(written(), "d", replace(LIBRARY, max_request_bytes=41)).stop.failure
    assert failure.reason == "too_large"
    assert failure.summary == "The request has 42 bytes; max_request_bytes is 41."


@pytest.mark.parametrize("document", [b"", b"[]", b'{"id": "r-1"}'])
def test_reading_something_that_is_no_result_raises_value_error(document):
    with pytest.raises(ValueError, match=r"Expect|missing"):
        read_result(document)
