"""Tells a model's reasoning from its answer, by the marks that models put between them.

A mark may also be a quotation. Where that is in doubt the reply is refused, never cut.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from worker.formats import strictjson


class UnreadableReplyError(ValueError):
    """The message is written for the model, and says what to change."""


class NoAnswerError(UnreadableReplyError):
    """All of the reply is reasoning."""


class _Style(NamedTuple):
    opening: str
    closing: str
    closes_alone: bool = True  # a chat template may have put the opening into the prompt


def _tag(names: str) -> _Style:
    name = rf"(?:\w{{1,20}}:)?(?:{names})"
    return _Style(rf"<\|?{name}(?:\s[^<>\n]{{0,80}})?\|?>", rf"<(?:\|?/|/\|){name}\s?\|?>")


_TURN = r"(?:<\|start\|>\s*assistant\s*)?<\|channel\|>\s*"
_STYLES = (
    _tag(r"think|thinking|reasoning|[a-z]{1,20}_think|think_never_used\w{0,40}"),
    _tag("thoughts?|(?:thought|thinking)[_-]process|chain[_-]of[_-]thought"),
    _tag("reflection"),
    _tag("scratch[_-]?pad"),
    _tag("(?:inner|internal)[_-](?:monologue|thoughts?|reasoning)"),
    _Style(r"\[THINK(?:ING)?\]", r"\[/THINK(?:ING)?\]"),  # Mistral
    _Style("◁think▷", "◁/think▷"),  # Kimi
    _Style(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    _Style(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    _Style(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    _Style(r"<\|channel>thought|<unused94>", r"<channel\|>|<unused95>"),  # Gemma
    _Style(  # gpt-oss, also from a server that drops special tokens
        rf"{_TURN}(?:analysis|commentary)|<\|end\|>(?=\s*\S)|\Aanalysis(?-i:(?=[A-Z]))",
        rf"(?:<\|end\|>\s*)?{_TURN}final[^\n]{{0,40}}?<\|message\|>|assistantfinal",
    ),
    _Style(r"\AHere is my thought process:", "Here is my response:", False),  # Granite
    _Style(r"\A```(?:think|thinking|thought|reasoning)(?=\s*\n)", r"\n```(?!\S)", False),
)
_CLOSINGS = [re.compile(style.closing, re.I) for style in _STYLES]
_ANSWER_OPENS = (
    r"<(?:final[_-]?)?answer>|<\|(?:START_RESPONSE|begin_of_solution|begin_of_box)\|>"
    r"|\[BEGIN FINAL RESPONSE\]"
)
_ANSWER_CLOSES = (
    r"</(?:final[_-]?)?answer>|<\|(?:END_RESPONSE|end_of_solution|end_of_box)\|>"
    r"|\[END FINAL RESPONSE\]"
)
# A match's `lastgroup` says what it is. Any other name than the first three opens reasoning.
_KINDS = "|".join(
    [
        f"(?P<closing>{'|'.join(style.closing for style in _STYLES if style.closes_alone)})",
        f"(?P<answer>{_ANSWER_OPENS})|(?P<end>{_ANSWER_CLOSES})",
        *(f"(?P<style{n}>{style.opening})" for n, style in enumerate(_STYLES)),
    ]
)
MARK = rf"(?=[<\[◁]|assistantf|\A[ah`])(?:{_KINDS})"  # the lookahead only saves time
_OF_ANSWER = {"answer", "end"}
_MARK = re.compile(MARK, re.I)
_MAY_START_MARK = re.compile(r"<[\w/|]|\[[/TtBbEe]|◁")
_QUOTATION_OR_MARK = re.compile(
    # A fence with a language opens a block, so it closes none that reasoning left open.
    r"(?s:```(?:(?!```).)*+```(?!\w))"
    rf"""|`[^`\n]+`|(?<!\w)["'\u201c\u2018](?:</?[\w:]+>|\[/?\w+\])["'\u201d\u2019](?!\w)|{MARK}""",
    re.I,
)
# Ordinary markup, unless it encloses all that follows reasoning.
_AFTER_REASONING = re.compile(r"<(output|response|final|solution)>(.*)</\1>\s*", re.I | re.S)
_END_OF_TURN = re.compile(
    r"(?:<\|(?:return|end|im_end|eot_id|endoftext|end_of_text)\|>|<end_of_turn>"
    r"|<\uff5cend\u2581of\u2581sentence\uff5c>)\s*\Z"
)
_DOCUMENT = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(\w++)[^>]*>.*</\1>\s*", re.S)
_MID_SENTENCE_BEFORE = re.compile(r"(?:[\w,] +|:\s+|(?<!\S)[(`'\u201c\u2018])\Z")
_MID_SENTENCE_AFTER = re.compile(r"[.,;:)](?:\s|\Z)")
_GOES_ON = re.compile(r" [a-z]+ \w")
_MOST_BLOCKS = 100


def end_of_block(opening: re.Match[str]) -> int | None:
    """Where the reasoning that a mark opens has ended. None if it never does."""
    text, style = opening.string, int(str(opening.lastgroup).removeprefix("style"))
    for closing in _CLOSINGS[style].finditer(text, opening.end()):
        if text[closing.start() - 1] + text[closing.end() : closing.end() + 1] != "``":
            return closing.end()
    return None


def opens_block(mark: re.Match[str]) -> bool:
    return str(mark.lastgroup).startswith("style")


def after_blocks(text: str) -> str:
    """The text without the reasoning that opens it."""
    for _ in range(_MOST_BLOCKS):
        opening = _MARK.match(text.lstrip())
        if not opening or not opens_block(opening):
            break
        end = end_of_block(opening)
        text = opening.string[end:].lstrip() if end else ""
        if not text:
            raise NoAnswerError(f"The reply holds reasoning ({opening[0]}) but no answer.")
    return text


def is_all_reasoning(text: str) -> bool:
    try:
        return not after_blocks(text).strip()
    except NoAnswerError:
        return True


def answer_in(reply: str, given: Any = None, *, is_prose: bool = True) -> str:
    """The answer in a reply of plain text. `given` is the input, which the reply may quote.

    Only prose can quote a mark. Where a number or a listed word is wanted, none is in doubt.
    """
    if ">" in reply[-8:] and (end := _END_OF_TURN.search(reply)):
        if is_prose and end[0].strip() in strictjson.encode(given).decode():
            raise _in_doubt(end)
        if not (reply := reply[: end.start()].rstrip()):
            raise NoAnswerError("The reply holds no answer.")
    if not _has_mark(reply) or _is_json(reply):
        return reply
    text = after_blocks(reply)
    quotable = strictjson.encode(given).decode().lower() if is_prose else None
    if text != reply:
        opening = _MARK.match(reply.lstrip())
        if opening and "think" not in opening[0].lower() and opening[0].lower() in (quotable or ""):
            raise _in_doubt(opening)
    else:
        first = next((mark for mark in _marks(text) if mark.lastgroup not in _OF_ANSWER), None)
        if first and first.lastgroup == "closing":
            text = _after(first, quotable)
    if text != reply and (enclosed := _AFTER_REASONING.fullmatch(text)):
        text = enclosed[2].strip()
    text = text if _is_json(text) else _without_answer_marks(text, quotable)
    if not text.strip():
        raise NoAnswerError("The reply holds reasoning but no answer.")
    return text


def _has_mark(text: str) -> bool:
    """Many times faster than a search for one."""
    openings = ("analysis", "Here is my thought", "```th", "```reasoning")
    if "assistantfinal" in text or text.lstrip().startswith(openings):
        return True
    if "<" not in text and "[" not in text and "◁" not in text:
        return False
    return any(_MARK.match(text, found.start()) for found in _MAY_START_MARK.finditer(text))


def _marks(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _QUOTATION_OR_MARK.finditer(text) if found.lastgroup)


def _is_json(text: str) -> bool:
    try:
        strictjson.loads(text)
    except strictjson.JsonError:
        return False
    return True


def _without_answer_marks(text: str, quotable: str | None) -> str:
    marks = list(_marks(text))
    kinds = [mark.lastgroup for mark in marks]
    if not marks:
        return text
    start, end = marks[0].start(), marks[-1].end()
    before = text[:start].strip()
    if before and set(kinds) <= _OF_ANSWER and _DOCUMENT.fullmatch(text):
        return text  # elements of a document, such as a list of questions and answers
    if kinds == ["answer"] and not before:  # the closing mark was a stop sequence
        return _after(marks[0], quotable)
    if kinds == ["answer", "end"] and "</" not in before and not text[end:].strip():
        return _after(marks[0], quotable).removesuffix(text[marks[1].start() :]).strip()
    raise _in_doubt(marks[0])


def _after(mark: re.Match[str], quotable: str | None) -> str:
    """What follows a mark that nothing opened, unless the mark reads as part of a sentence."""
    before, rest = mark.string[: mark.start()], mark.string[mark.end() :]
    if quotable is None:
        return rest.lstrip()
    line = before.rpartition("\n")[2]
    is_subject = line[-1:] in ("", " ") and _GOES_ON.match(rest)
    is_in_sentence = _MID_SENTENCE_BEFORE.search(before[-20:]) or _MID_SENTENCE_AFTER.match(rest)
    if is_subject or is_in_sentence or line.count('"') % 2 or mark[0].lower() in quotable:
        raise _in_doubt(mark)
    return rest.lstrip()


def _in_doubt(mark: re.Match[str]) -> UnreadableReplyError:
    return UnreadableReplyError(
        f"The reply holds {mark[0]}, so its answer cannot be told from reasoning. Give the answer "
        "alone, and put such a tag in backticks if it is part of the answer."
    )
