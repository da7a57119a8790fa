"""What a placeholder looks like, which ones a request has, and the way back to their values."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from worker.formats import strictjson
from worker.redaction.scanning import unescaped
from worker.schema.places import Place

LITERAL = "LITERAL"  # the kind of a text that only looks like a placeholder
OF_EXAMPLES = "X"  # before the number, so that no request has the same
_NEVER_ENCODED = ("EMAIL_", "PHONE_", "CARD_", "IBAN_", "IP_")  # where they stand on their own
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,99})?")


def key_of(written: str) -> str:
    """The same whatever its case and brackets."""
    return re.sub(r"\W", "", written).upper()


def _is_word(written: str) -> bool:
    """Such as `phone_1`, which is more often the name of a field."""
    return written.isidentifier() and not written.isupper()


class Forms:
    """The placeholders of one intent, and all that could be taken for one."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self.kinds = {*kinds, LITERAL}
        names = "|".join(sorted(self.kinds))
        core = rf"(?i:(?:{names})\\?_X?[0-9]{{1,9}})(?![A-Za-z0-9_])"
        self.pattern = re.compile(
            rf"\[{core}\]|\\\[{core}\\\]|\[ {core} \]|<{core}>|\{{\{{{core}\}}\}}|\{{{core}\}}"
            rf"|(?<![A-Za-z0-9_]){core}"
            # These have lost too much to be restored.
            rf"|\[(?:{names})(?:_\w{{0,20}})?\]|(?i:\[(?:{names})[ #-]{{0,2}}[0-9]{{1,9}}\])"
            rf"|(?i:%5B(?:{names})_X?[0-9]{{1,9}}%5D)"
            rf"|(?<=_)(?<![A-Za-z0-9]_)(?:{names})_X?[0-9]{{1,9}}(?=_(?![A-Za-z0-9]))"
            # Of a kind that was made up, or translated.
            r"|(?<![A-Za-z0-9_])\[[A-Z][A-Za-z0-9_-]{0,60}_(?:X[0-9]{1,9}|[0-9]{1,2}|[nNiIxX])\]"
        )
        self.restorable = re.compile(rf"\W*{core}\W*")
        self.numbered = re.compile(rf"(?i:{names})[\W_]*X?[0-9]")

    def find(self, text: str) -> Iterator[re.Match[str]]:
        return self.pattern.finditer(text) if "_" in text or "[" in text else iter(())

    def all_in(self, text: str) -> frozenset[str]:
        return frozenset(found[0] for found in self.find(text))


class Placeholders:
    """Numbered by kind in the order of their first use, so they say nothing about the values.

    A number is passed over if some text had it already. That text then stays as it is.
    """

    def __init__(self, forms: Forms, authored: Iterable[str], mark: str = "") -> None:
        """`authored` has what looks like a placeholder in the intent's own words."""
        self.forms = forms
        self._mark = mark
        self._taken: set[str] = set()  # the keys that are passed over
        self._quotable: set[str] = set()  # those that an answer may hold as they are
        self._words: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._by_value: dict[str, str] = {}
        self._values: dict[str, str] = {}  # by key
        self._numbers: set[str] = set()  # the values that came as JSON numbers
        for written in authored:
            self.pass_over(written)
        # An author who writes [STEP_1] may well be answered with [STEP_2].
        self._series = {key.rpartition("_")[0] for key in self._quotable} - forms.kinds - {""}

    @property
    def holds_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self._by_value))

    def of(self, value: str, kind: str, is_number: bool = False) -> str:
        if value not in self._by_value:
            key = None
            while key is None or key in self._taken or key in self._values:
                self._counts[kind] += 1
                key = f"{kind}_{self._mark}{self._counts[kind]}"
            self._by_value[value], self._values[key] = f"[{key}]", value
        if is_number:
            self._numbers.add(value)
        return self._by_value[value]

    def is_exact(self, written: str) -> bool:
        """Whether it is one of these placeholders, in brackets. A template may change its case."""
        return written[0] + written[-1] == "[]" and key_of(written) in self._values

    def collides(self, written: str) -> bool:
        """Whether this text, which is no placeholder, would be restored as one.

        In an example any might, since it is shown beside requests of all kinds.
        """
        key = key_of(written)
        if _is_word(written) or self._is_quotable(key):
            return False
        return bool(self._mark) or key in self._values

    def pass_over(self, written: str) -> None:
        self._taken.add(key := key_of(written))
        if _is_word(written):
            self._words.add(written)
        else:
            self._quotable.add(key)

    def keep_only(self, shown: str) -> None:
        """A model must not get at a value that a template left out by guessing its number."""
        keys = set(map(key_of, self.forms.all_in(shown)))
        for key in self._values.keys() - keys:
            del self._by_value[self._values.pop(key)]

    def _is_quotable(self, key: str) -> bool:
        return key in self._quotable or key.rpartition("_")[0] in self._series

    def restore(self, value: Any, faults: list[str], place: Place | None = None) -> Any:
        """A copy of parsed JSON. `faults` gets what cannot be restored; `place` is its schema."""
        if isinstance(value, list):
            return [
                self.restore(item, faults, place and place.below(n)) for n, item in enumerate(value)
            ]
        if isinstance(value, dict):
            members = {}
            for key, member in value.items():
                if (name := self._text(key, faults, is_key=True)) in members:
                    faults.append(f"The key {strictjson.brief(key)} is repeated.")
                members[name] = self.restore(member, faults, place and place.below(name))
            return members
        if not isinstance(value, str) or (text := self._text(value, faults)) == value:
            return value
        if place and _NUMBER.fullmatch(text) and place.types & {"integer", "number"}:
            is_number = text in self._numbers or "string" not in place.types
            return strictjson.loads(text) if is_number else text
        # On its own, a value has left the encoded text that it stood in.
        is_encoded = "\\u" in text or (key_of(value).startswith(_NEVER_ENCODED) and "@" not in text)
        return unescaped(text) if is_encoded and self.forms.pattern.fullmatch(value) else text

    def _text(self, text: str, faults: list[str], is_key: bool = False) -> str:
        def value_of(found: re.Match[str]) -> str:
            key, written, start = key_of(found[0]), found[0], found.start()
            value = self._values.get(key) if self.forms.restorable.fullmatch(written) else None
            if _is_word(written) and (is_key or written in self._words or value is None):
                return written
            if value is None:
                # With nothing hidden, only what has the very form of one can be meant as one.
                is_suspect = self._values or self.forms.numbered.search(written)
                if is_suspect and not self._is_quotable(key):
                    faults.append(f"{written} is not a placeholder of this input.")
                return written
            if _is_word(written) or (not written.isupper() and text[start - 1 : start].isalnum()):
                if written != text:  # it may as well be a name in code
                    faults.append(f"Write {written} as [{key}], or else by another name.")
                return value
            is_link = written[0] == "[" and text.startswith("(", found.end())
            return f"[{value}]" if is_link else value

        return self.forms.pattern.sub(value_of, text)
