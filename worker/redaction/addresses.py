"""Finds email and IP addresses. Each search is bounded, so the work grows with the text alone."""

import ipaddress
import re
from collections.abc import Iterator

import regex

# These scripts put no space around an address, so a change of script is where it ends.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー]"
_LOCAL_PART = regex.compile(
    rf"""(?rV1)[[\w.%+'’&-]--{_UNSPACED}]{{1,256}}|{_UNSPACED}{{1,64}}|"[^"@\n]{{1,64}}\""""  # noqa: RUF001
)
_DOMAIN = regex.compile(
    r"(?V1)(?:[\w-]{1,63}+\.){1,12}"
    rf"(?:(?i:xn--[a-z0-9-]{{1,59}})|[[\p{{L}}\p{{M}}]--{_UNSPACED}]{{2,63}}|{_UNSPACED}{{2,6}})"
)
_IPV4 = re.compile(
    r"(?<![0-9])(?<![0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![0-9]|\.[0-9]{1,3}(?![0-9]))"
)
_IPV6 = re.compile(
    r"(?<![0-9A-Za-z])(?:[0-9A-Fa-f]{1,4}|(?=::))(?::[0-9A-Fa-f]{0,4}){2,8}"
    r"(?:(?:\.[0-9]{1,3}){3})?(?![0-9A-Za-z])"
)


def email(text: str) -> Iterator[tuple[int, int]]:
    at = -1
    while (at := text.find("@", at + 1)) >= 0:
        if (domain := _DOMAIN.match(text, at + 1)) and (local := _LOCAL_PART.match(text, 0, at)):
            name = local[0].lstrip(".'’&-") or local[0]  # noqa: RUF001
            yield at - len(name), domain.end()


def ip(text: str) -> Iterator[tuple[int, int]]:
    for found in _IPV4.finditer(text):
        if max(map(int, found[0].split("."))) < 256:
            yield found.span()
    for found in _IPV6.finditer(text) if ":" in text else ():
        whole = found[0]
        # A colon may also bring a port, or end a label or a sentence.
        for part in (whole, whole.rpartition(":")[0], whole.partition(":")[2]):
            if _is_ipv6(part):
                start = found.start() + whole.index(part)
                yield start, start + len(part)
                break


def _is_ipv6(text: str) -> bool:
    """Not `::2` or `Face::add`, which are more often code."""
    if ":" not in text.strip(":") or not any(map(str.isdigit, text)):
        return False
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True
