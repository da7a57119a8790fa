"""Finds the JSON in a model's reply. It repairs only what is unambiguous, and says what it did."""

import json
import re
from dataclasses import dataclass
from typing import Any

from worker.checks import reasoning
from worker.checks.reasoning import UnreadableReplyError as UnreadableReplyError
from worker.formats import strictjson
from worker.formats.strictjson import JsonError, UnsafeJsonError

_FENCE_OPEN = re.compile(r"```+[ \t]*(?:json[5c]?\b|[a-zA-Z]+(?=\s*\n))?", re.I)
_MARK = re.compile(reasoning.MARK, re.I)
_MARK_OR_BRACKET = re.compile(rf"{reasoning.MARK}|[\[\]{{}}]", re.I)
# What follows a bracket tells JSON, even broken JSON, from a bracket in prose.
_OBJECT_START = r"""\{\s*+(?:["'}]|/[/*]|\w++\s*+:|\Z)"""
_STARTS_JSON = re.compile(rf"""{_OBJECT_START}|\[\s*+(?:[-\d"'\[\]{{]|/[/*]|true|false|null|\Z)""")
_STARTS_OBJECTS = re.compile(rf"(?:\[\s*+){{0,64}}{_OBJECT_START}")
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*+")|(?P<quoted>'(?:[^'\\]|\\.)*+')"""
    r"""|(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<space>\s+)|[\[\]{}:,]|[^\s\[\]{}:,"'/]+""",
    re.S,
)
_QUOTE_OR_ESCAPE = re.compile(r'\\.|"', re.S)
_RAW_OR_ESCAPE = re.compile(r"\\.|[\n\r\t]", re.S)
_RAW = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
# A member or an item after the last bracket: the value was closed too early.
_TRAILING_MEMBER = re.compile(
    r"""\s*+,\s*+(?:"[^"\n]*+"|'[^'\n]*+'|-?\d[\d.eE+-]*+|true|false|null)\s*+(?:[:,\]]|\Z)"""
)
_FENCED = re.compile(r"^[ \t]*```\w*[ \t\r]*\n(.*?)(?:```|\Z)", re.S | re.M)
_PART_OF_MORE = "a part of it is JSON, but what encloses that part is not"
# Bounds the work that a reply of megabytes can cause on the event loop.
_MOST_TAGS_AND_BRACKETS = 2000
_LONGEST_REPAIRED = 512 * 1024


@dataclass
class _Candidate:
    value: Any
    repairs: list[str]
    start: int
    end: int


def unfenced(text: str) -> str:
    text = text.strip()
    opening = _FENCE_OPEN.match(text)
    return text[opening.end() :].rstrip("`").strip() if opening else text


def read_json(text: str, *, repair: bool, wants_object: bool) -> tuple[Any, list[str]]:
    """The reply's one JSON value, and the repairs that it took."""
    try:
        try:
            return strictjson.loads(text), []
        except JsonError as error:
            if not repair or isinstance(error, UnsafeJsonError):
                raise
        return _repair(text, wants_object)
    except JsonError as error:
        advice = " Write each backslash as two." * ("escape" in str(error))
        raise UnreadableReplyError(f"The reply is not valid JSON: {error}.{advice}") from None


def _repair(reply: str, wants_object: bool) -> tuple[Any, list[str]]:
    text = reasoning.after_blocks(reply)
    repairs = ["reasoning"] * (text != reply)
    inner = unfenced(text)
    try:
        return strictjson.loads(inner), repairs + ["fence"] * (inner != text.strip())
    except JsonError as error:
        if isinstance(error, UnsafeJsonError) or len(text) > _LONGEST_REPAIRED:
            raise
    if scalar := _scalar(inner):
        return scalar.value, repairs + ["fence"] * (inner != text.strip()) + scalar.repairs
    candidates, answer_start = _scan(text, wants_object)
    candidates = candidates or _fenced_scalars(text, answer_start)
    if not candidates:
        if (answer := _plain_answer(reply)) not in (reply, text) and (
            scalar := _scalar(unfenced(answer))
        ):
            return scalar.value, ["reasoning", *["fence"] * ("```" in answer), *scalar.repairs]
        raise UnreadableReplyError("The reply holds no JSON.")
    if len({strictjson.canonical(candidate.value) for candidate in candidates}) > 1:
        raise UnreadableReplyError("The reply holds several different JSON values; give one.")
    found = candidates[0]
    around = f"{text[answer_start : found.start]}\n{text[found.end :]}"
    repairs += ["reasoning"] * bool(answer_start) + ["fence"] * ("```" in around)
    repairs += ["prose"] * bool(_FENCE_OPEN.sub("", _without_ends(around)).strip())
    return found.value, list(dict.fromkeys(repairs + found.repairs))


def _plain_answer(reply: str) -> str:
    try:
        return reasoning.answer_in(reply, is_prose=False)
    except UnreadableReplyError:
        return reply


def _without_ends(text: str) -> str:
    return _MARK.sub(lambda mark: "" if mark.lastgroup == "end" else mark[0], text)


def _scalar(text: str, start: int = 0) -> _Candidate | None:
    """The text as one string, number or word, apart from comments and single quotes."""
    tokens, repairs, position = list[str](), list[str](), 0
    while len(tokens) < 2 and (match := _TOKEN.match(text, position)):
        position = match.end()
        if token := _as_json(match, repairs):
            tokens.append(token)
    if len(tokens) != 1 or position < len(text):
        return None
    try:
        value = strictjson.loads(tokens[0])
    except UnsafeJsonError:
        raise
    except JsonError:
        return None
    return _Candidate(value, list(dict.fromkeys(repairs)), start, start + len(text))


def _fenced_scalars(text: str, start: int) -> list[_Candidate]:
    """A scalar has no brackets, so only a fence can set it apart from prose."""
    if any(map(reasoning.opens_block, _MARK.finditer(text, start))):
        return []
    found = [_scalar(block[1], block.start(1)) for block in _FENCED.finditer(text, start)]
    return list(filter(None, found)) if all(found) else []


def _scan(text: str, wants_object: bool) -> tuple[list[_Candidate], int]:
    """The outermost JSON values outside reasoning, and where the text after reasoning starts."""
    candidates: list[_Candidate] = []
    open_in_prose: list[int] = []
    position = answer_start = 0
    in_answer = False
    for _ in range(_MOST_TAGS_AND_BRACKETS):
        mark = _MARK_OR_BRACKET.search(text, position)
        if not mark:
            for found in candidates:
                unclosed = (at for at in open_in_prose if at < found.start)
                is_inside_json = any(_STARTS_JSON.match(text, at) for at in unclosed)
                if is_inside_json or _TRAILING_MEMBER.match(text, found.end):
                    raise JsonError(_PART_OF_MORE)
            return candidates, answer_start
        position = mark.end()
        if mark.lastgroup == "closing" or (mark.lastgroup == "answer" and not in_answer):
            candidates, open_in_prose, answer_start = [], [], position
            in_answer = mark.lastgroup == "answer"
        elif reasoning.opens_block(mark):
            position = reasoning.end_of_block(mark) or len(text)
        elif mark.lastgroup:
            continue
        elif mark[0] in "]}":
            opened = open_in_prose.pop() if open_in_prose else len(text)
            if candidates and opened < candidates[-1].start:
                raise JsonError(_PART_OF_MORE)
        elif (_STARTS_OBJECTS if wants_object else _STARTS_JSON).match(text, mark.start()):
            try:
                candidates.append(_read_leniently(text, mark.start()))
                position = candidates[-1].end
            except JsonError:
                # Looking inside broken JSON would pass off a part as the whole.
                later = _MARK.finditer(text, position)
                closing = next((m for m in later if m.lastgroup in ("closing", "answer")), None)
                if not closing or _ends_in_string(text[mark.start() : closing.start()]):
                    raise
                position = closing.start()
        else:
            open_in_prose.append(mark.start())
    raise JsonError("it holds too much text around the answer")


def _ends_in_string(text: str) -> bool:
    return _QUOTE_OR_ESCAPE.findall(text).count('"') % 2 == 1


def _read_leniently(text: str, start: int) -> _Candidate:
    """Rewrites the bracketed value at `start` as strict JSON, token by token, and reads that."""
    tokens: list[str] = []
    repairs: list[str] = []
    depth, position = 0, start
    while match := _TOKEN.match(text, position):
        position = match.end()
        if token := _as_json(match, repairs):
            if token in "]}" and tokens[-1] == "," and tokens[-2] not in "[{":
                repairs.append("trailing_comma")
                tokens.pop()
            tokens.append(token)
            depth += (token in "[{") - (token in "]}")
            if depth == 0:
                return _Candidate(_read_tokens(tokens), repairs, start, position)
    raise JsonError("it ends before a bracket or a quote is closed")


def _as_json(token: re.Match[str], repairs: list[str]) -> str:
    """Empty for space and comments. Adds to `repairs` what it changed."""
    text = token[0]
    if token.lastgroup == "quoted":
        repairs.append("single_quotes")
        text = f'"{_QUOTE_OR_ESCAPE.sub(_requote, text[1:-1])}"'
    if token.lastgroup in ("string", "quoted"):
        escaped = _RAW_OR_ESCAPE.sub(lambda found: _RAW.get(found[0], found[0]), text)
        repairs += ["line_breaks"] * (escaped != text)
        return escaped
    if token.lastgroup == "comment":
        repairs.append("comments")
    return "" if token.lastgroup in ("comment", "space") else text


def _requote(match: re.Match[str]) -> str:
    return {"\\'": "'", '"': '\\"'}.get(match[0], match[0])


def _read_tokens(tokens: list[str]) -> Any:
    rewritten = " ".join(tokens)
    try:
        json.loads(rewritten, parse_int=str)
    except json.JSONDecodeError as error:
        # A line and column would point into the rewritten text, which the model never saw.
        near = strictjson.brief(rewritten[error.pos :], 30)
        raise JsonError(f"{error.msg.removesuffix(' at')} at {near}") from None
    except RecursionError:
        pass  # the strict reading names the limit
    return strictjson.loads(rewritten)
