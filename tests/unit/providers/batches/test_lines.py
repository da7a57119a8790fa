import pytest

from worker.providers import Call, Prefix, ProviderError, ProviderSettings
from worker.providers.batches.lines import Lines
from worker.providers.hosted import HostedProvider

A, B = b'{"custom_id": "a", "x": "\\n"}', b'{"x": {"custom_id": "inner"}, "custom_id": "b"}'


def split(content, size):
    lines = Lines()
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    return [*(line for chunk in chunks for line in lines.feed(chunk)), *lines.end()]


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("ending", [b"", b"\n", b"\n\r\n"])
def test_lines_are_the_same_wherever_the_chunks_end(size, ending):
    assert split(A + b"\n\n" + B + ending, size) == [("a", A), ("b", B)]


def test_half_a_last_line_is_a_download_that_was_cut_short():
    with pytest.raises(ProviderError, match="cut short"):
        split(A + b"\n" + A[:-1], 1000)


def test_a_page_that_is_no_file_of_results_is_not_taken_for_an_empty_one():
    with pytest.raises(ProviderError, match="names no call"):
        split(b"<html>Sign in</html>\n", 1000)


def test_a_broken_line_goes_to_its_own_call():
    assert split(A[:-1] + b"\n" + B, 1000) == [("a", A[:-1]), ("b", B)]


@pytest.mark.parametrize("form", [b'{"custom_id":"c","x":"%b"}', b'{"x":"%b","custom_id":"c"}'])
def test_a_line_over_the_limit_fails_only_its_own_call(form):
    (call_id, raw), rest = split(form % (b"x" * 9 * 2**20) + b"\n" + B, 2**16)
    assert (call_id, len(raw) < 100, rest) == ("c", True, ("b", B))
    with pytest.raises(ProviderError, match="8 MiB"):
        HostedProvider(ProviderSettings(batch=True)).batches.read(raw, Call(Prefix("m", ""), (), 1))
