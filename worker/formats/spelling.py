"""Whether a name is another one, misspelt."""

import difflib
from collections.abc import Iterable


def folded(name: str) -> str:
    """The same for `Unit Price`, `unit_price` and `unitPrice`."""
    return "".join(filter(str.isalnum, name.casefold()))


def meant(name: str, known: Iterable[str]) -> str | None:
    """Stricter than a hint, since a match here refuses a file."""
    name, by_folded = folded(name[:200]), {folded(one): one for one in known}
    close = difflib.get_close_matches(name, by_folded, 1, 0.8)
    swapped = [one for one in by_folded if one[:1] == name[:1] and sorted(one) == sorted(name)]
    return next((by_folded[one] for one in close + swapped), None)
