r"""Finds a backslash that was meant as one, and that JSON read as a control character.

`"\frac"` is valid JSON for a form feed and `rac`. No rule can be certain, so the reply is refused
and not mended; the model can always write what it means as `\\` or as `\u000a`.
"""

import re
from typing import Any

from worker.formats import strictjson

_ESCAPE = re.compile(r"\\(?:\\|(b[a-z]*|[fnrt][a-z]+))")
_LITERAL = re.compile(r"\\\\([nt][a-z]{2,})")
# LaTeX's commands that leave no word behind a tab or a line break.
_COMMAND = re.compile(
    r"times|theta|tilde|tfrac|tbinom|tanh|triangle\w*|therefore|thinspace|tiny|title"
    r"|text(?:bf|it|rm|tt|sf|sc|color|style|width|superscript|subscript|degree)"
    r"|nabla|neq|notin|n[lg]eq|nmid|nexists|nsubseteq|nonumber|noindent|new(?:line|page|command)"
)
# These do leave one, so they count only in a formula.
_SHORT_COMMAND = re.compile(r"text|tau|tan|to|top|tag|ne|neg|ni|not|nu")
_FORMULA = re.compile(r"\$(?!\d)[^$]*\$|\^|_\{|\\\\[(\[]")
_DRIVE = re.compile(r"(?:(?<![\w\\])[C-PR-Zc-e]:|%\w+%|\"\.\.?)\Z")
_LABEL = re.compile(r"(?i:option|plan|part|section|appendix|annex|group|type|vitamin) \w:\Z")
# Rules out nearly every honest reply in one search.
_WORTH_A_LOOK = re.compile(
    rf"\\(?:b|[fr][a-z]|(?:{_COMMAND.pattern}|{_SHORT_COMMAND.pattern})(?![a-z])"
    r"|(?<=[:%.]\\)[nt][a-z])"
)


def lost_backslash(reply: str, value: Any, given: Any) -> str | None:
    """The first such piece of the reply that is in its value. `given` is the input."""
    encoded = strictjson.encode(given)
    if b"\\\\" not in encoded and not _WORTH_A_LOOK.search(reply):
        return None
    escapes, source = [found for found in _ESCAPE.finditer(reply) if found[1]], encoded.decode()
    literal, is_formula = set(_LITERAL.findall(source)), bool(_FORMULA.search(reply))
    suspects = [one[1] for one in escapes if one[1] in literal or _is_suspect(one, is_formula)]
    if not suspects:
        return None
    # One in reasoning or prose does no harm, and one that the input has too is a copy.
    held = set(_ESCAPE.findall(strictjson.encode(value).decode())) - set(_ESCAPE.findall(source))
    return next((f"\\{word}" for word in suspects if word in held), None)


def _is_suspect(escape: re.Match[str], is_formula: bool) -> bool:
    word, text = escape[1], escape.string
    if word[0] in "bfr" or _COMMAND.fullmatch(word):
        return True
    before, after = (
        text[max(0, escape.start() - 40) : escape.start()],
        text[escape.end() : escape.end() + 1],
    )
    if _SHORT_COMMAND.fullmatch(word) and after not in ".)":
        return is_formula or after in "{(_" or before[-1:] == after == " "
    return (
        before.endswith((":", "%", "."))
        and bool(_DRIVE.search(before))
        and not _LABEL.search(before)
    )
