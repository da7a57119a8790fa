"""How an answer travels to and from one provider: its schema, wrapping, and reading it back."""

import re
from collections.abc import Callable, Collection
from typing import Any

from msgspec import Struct

from worker.checks.escapes import lost_backslash
from worker.checks.issues import Issue
from worker.checks.reasoning import NoAnswerError, UnreadableReplyError, answer_in, is_all_reasoning
from worker.checks.reply import read_json, unfenced
from worker.checks.shapes import Shape
from worker.formats import strictjson
from worker.providers.calls import Reply, StructuredOutput
from worker.providers.reduction import Dialect, reduce_schema
from worker.schema.places import Place
from worker.schema.plain import JSON_TYPES

Restore = Callable[[Any, Place], tuple[Any, list[Issue]]]  # swaps placeholders for their values


class ParsedReply(Struct, eq=False):
    value: Any = None
    repairs: list[str] = []
    issues: list[Issue] = []
    abstained: str | None = None
    is_final: bool = False  # this model would do the same again


def _unusable(code: str, message: str) -> ParsedReply:
    return ParsedReply(issues=[Issue(source="reply", code=code, message=message)])


# How models write a tool call. A server whose parser misses it passes it on as text.
_CALL_MARK = re.compile(
    r"<\W?(\w+:)?tool.calls?(\b|_)|\[TOOL_CALLS]|<\|python_tag\|>|<function[=_]|<\WDSML\W"
    r'|"name":\s*"[^"]+",\s*"(arguments|parameters)":'
)


def unparsed_tool_call(reply: Reply, tools: Collection[str], given: Any) -> ParsedReply | None:
    """It would fit a text shape or a loose one. A mark that the input has may be a quotation."""
    if reply.finish != "stop" or not any(name in reply.text for name in tools):
        return None
    try:
        answer = answer_in(reply.text, given)
    except UnreadableReplyError:
        return None
    if not _CALL_MARK.search(answer) or _CALL_MARK.search(str(given)):
        return None
    return _unusable("tool_call", "The reply holds a tool call as text, so no tool was run.")


class AnswerCodec:
    def __init__(
        self,
        shape: Shape,
        mode: StructuredOutput,
        dialect: Dialect,
        *,
        abstain: bool,
        repair: bool,
        sent: Any = None,
    ) -> None:
        """`sent` is the schema that the provider is to get, if not the shape's own."""
        self._shape = shape
        self._abstain = abstain
        self._repair = repair
        self.is_json = abstain or shape.kind != "text"
        needs_object = mode == "json" or (mode == "native" and dialect.object_root)
        self.wrapped = abstain or (self.is_json and needs_object and shape.types != {"object"})
        self._envelope = ("value", "abstain") if abstain else ("value",) if self.wrapped else ()
        # A key that the schema never mentions can only be the envelope's.
        written = strictjson.dumps(shape.schema.document) if self.wrapped else ""
        self._envelope_only = {key for key in self._envelope if f'"{key}"' not in written}
        self.json_mode = self.is_json and mode == "json"
        self.reduced = None
        if self.is_json and mode == "native":
            document = shape.schema.document if sent is None else sent
            self.reduced = reduce_schema(document, dialect, wrapped=self.wrapped, abstain=abstain)

    def write(self, value: Any, abstained: str | None = None) -> str:
        """An example's answer, as the model should give it."""
        if self._abstain:
            return strictjson.dumps({"value": value, "abstain": abstained})
        if self.is_json:
            return strictjson.dumps({"value": value} if self.wrapped else value)
        return str(value)

    def read(
        self, reply: Reply, output_tokens: int, given: Any = None, restore: Restore | None = None
    ) -> ParsedReply:
        """The value in a reply, judged against the original schema. `given` is the input."""
        if reply.finish == "cut_off":  # even if it parses: 12 may be the start of 12500
            limit = f"the limit of {output_tokens} output tokens (output_tokens)"
            if is_all_reasoning(reply.text) and not reply.tool_calls:
                advice = "Reasoning counts against it, so raise limits.output_tokens."
                spent = _unusable("cut_off", f"The model reached {limit} with no answer. {advice}")
                spent.is_final = True
                return spent
            return _unusable("cut_off", f"The reply was cut off at {limit}; it must be shorter.")
        if reply.finish == "discarded":
            return _unusable("discarded", "The provider marked the reply as not usable.")
        if reply.tool_calls and not self.is_json:  # "Let me look that up" fits any text shape
            return _unusable("tool_call", "The reply asks for a tool, and there is none; answer.")
        if not reply.text.strip():
            note = " Only its reasoning field was filled." if reply.has_reasoning else ""
            return _unusable("empty", f"The reply was empty.{note}")
        if strictjson.encodable(reply.text) != reply.text:
            return _unusable("invalid_text", "The reply holds a lone surrogate (half a character).")
        if not self.is_json:
            answer = self._read_text(reply.text, given)
            if restore and not answer.issues:
                answer.value, answer.issues = restore(answer.value, self._shape.root)
            return answer
        try:
            answer = self._parse(reply.text)
        except UnreadableReplyError as error:
            return _unusable("invalid_json", str(error))
        if "\\" in reply.text and (piece := lost_backslash(reply.text, answer.value, given)):
            code = ord(strictjson.loads(f'"{piece[:2]}"'))
            return _unusable(
                "invalid_json",
                f"In JSON, the {piece[:2]} of {piece[:40]} is a control character. Write each "
                f"backslash as two, or that character as \\u{code:04x} if you mean it.",
            )
        return self._unwrap_and_check(answer, restore)

    def _read_text(self, reply: str, given: Any) -> ParsedReply:
        try:
            text = answer_in(reply, given)
        except UnreadableReplyError as error:
            return _unusable(
                "empty" if isinstance(error, NoAnswerError) else "reasoning", str(error)
            )
        if text == reply:
            return ParsedReply(text)
        if self._repair:
            return ParsedReply(text, ["reasoning"])
        return _unusable(
            "reasoning", "The reply holds reasoning or its tags; give the answer alone."
        )

    def _parse(self, text: str) -> ParsedReply:
        types = self._shape.types
        try:
            wants_object = types != JSON_TYPES and "array" not in types
            return ParsedReply(*read_json(text, repair=self._repair, wants_object=wants_object))
        except UnreadableReplyError:
            # A bare word has one reading where the shape allows only certain strings.
            shape = self._shape
            is_narrow = shape.enum or shape.converter or shape.items
            if not (self._repair and shape.kind == "primitive" and is_narrow):
                raise
            answer = answer_in(text, is_prose=False)
            word, repairs = unfenced(answer), ["reasoning"] * (answer != text) + ["bare_text"]
            if shape.items and "string" in types and shape.items.has(word):
                return ParsedReply(word, repairs)
            if (shape.enum or shape.converter) and shape.schema.accepts(shape.schema.mend(word)[0]):
                return ParsedReply(word, repairs)
            raise

    def _unwrap_and_check(self, answer: ParsedReply, restore: Restore | None) -> ParsedReply:
        schema, sent = self._shape.schema, answer.value
        envelope = self._is_envelope(sent)
        if not envelope and isinstance(sent, dict) and self._envelope_only & sent.keys():
            # As a bare answer it would pass a loose shape, and every rule's path would be absent.
            keys = " and ".join(f'"{key}"' for key in self._envelope)
            return _unusable("envelope", f"The outer object must hold {keys}, and no other key.")
        if envelope and self._abstain and sent.get("abstain") not in (None, "", False):
            if sent.get("value") is not None or not isinstance(sent["abstain"], str):
                both = (
                    'Give either "value", or a reason as text in "abstain", and null in the other.'
                )
                return _unusable("abstain", both)
            answer.value, answer.abstained = None, sent["abstain"]
            if restore:
                answer.abstained = str(restore(answer.abstained, Place([]))[0])
            return answer
        value = sent.get("value") if envelope else sent
        if restore:
            value, answer.issues = restore(value, self._shape.root)
            if answer.issues:
                return answer
        items = self._shape.items
        is_unquoted_id = type(value) is int and "string" in self._shape.types
        if self._repair and is_unquoted_id and items and items.has(value):
            value = str(value)
            answer.repairs += ["bare_text"]
        if not schema.accepts(value):
            if self.reduced and self.wrapped:
                value = self.reduced.without_stand_ins({"value": value})["value"]
            elif self.reduced:
                value = self.reduced.without_stand_ins(value)
            value = self._shape.as_shown(value)
            if self._repair:
                value, repairs = schema.mend(value)
                answer.repairs += repairs
            answer.issues = self._shape.check(value)
        else:
            answer.issues = self._shape.check_fitting(value)
        answer.value = value
        return answer

    def _is_envelope(self, sent: Any) -> bool:
        """A bare answer is taken where an envelope was asked for, and the other way round."""
        if not isinstance(sent, dict) or not sent:
            return False
        if self._abstain:
            return sent.keys() <= {"value", "abstain"}
        return sent.keys() == {"value"} and (self.wrapped or "object" not in self._shape.types)
