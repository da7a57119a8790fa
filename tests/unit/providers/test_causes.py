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
