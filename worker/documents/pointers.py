"""A URL as a place in storage. No I/O."""

import re
from typing import NamedTuple
from urllib.parse import unquote

SCHEMES = ("s3", "gs", "az", "file")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(?:/(.*))?", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_LONGEST = 1024  # bytes, which is the limit of all three clouds


class Pointer(NamedTuple):
    scheme: str
    bucket: str  # empty for a file
    names: tuple[str, ...]

    def below(self, folder: "Pointer") -> tuple[str, ...]:
        """Its names from there on. None are left if it lies elsewhere."""
        depth = len(folder.names)
        is_inside = (*self[:2], self.names[:depth]) == folder
        return self.names[depth:] if is_inside else ()


def scheme_of(url: str) -> str | None:
    found = _URL.fullmatch(url)
    return found[1].lower() if found else None


def read_pointer(url: str, is_folder: bool = False) -> Pointer:
    """Raises ValueError. Escapes are decoded once, and `?` and `#` are parts of a name."""
    if not (found := _URL.fullmatch(url)) or (scheme := found[1].lower()) not in SCHEMES:
        raise ValueError(f"must start with one of {', '.join(f'{one}://' for one in SCHEMES)}")
    bucket, path = found[2], unquote(found[3] or "", errors="replace")
    if scheme == "file" and bucket not in ("", "localhost"):
        raise ValueError("must have a whole path after file://, as in file:///data/in/")
    if scheme != "file" and not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise ValueError("must have a bucket's name after the scheme")
    if len(path.encode()) > _LONGEST:
        raise ValueError(f"has a path of more than {_LONGEST:,} bytes")
    path = path.removesuffix("/") if is_folder else path
    names = tuple(path.split("/")) if path else ()
    if "" in names or _CONTROL.search(path) or _may_climb(path):
        raise ValueError("has a part that is empty, `.` or `..`, or a control character")
    return Pointer(scheme, bucket * (scheme != "file"), names)


def _may_climb(path: str) -> bool:
    """Also as a server would read it that decodes too often, or takes a backslash for a slash."""
    while (decoded := unquote(path)) != path:
        path = decoded
    return not {".", ".."}.isdisjoint(re.split(r"[/\\]", path))
