"""What the hosted APIs' formats share. No I/O."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import httpx
import msgspec
from msgspec.structs import replace

from worker.formats import strictjson
from worker.providers.addresses import Address
from worker.providers.calls import Attachment, Call, Prefix, Reply, Token, ToolCall, Turn
from worker.providers.settings import ProviderSettings
from worker.providers.vendors import ApiName, Vendor

T = TypeVar("T")
Json = dict[str, Any]


class NoReplyError(Exception):
    """A 200 that holds no reply. Any other error in reading one is a bug, and is not retried."""


class Api(ABC):
    """Writes the calls of one prefix, and reads their replies."""

    name: ClassVar[ApiName]
    conversation_field: ClassVar[str] = "messages"

    def __init__(
        self, prefix: Prefix, address: Address, vendor: Vendor, settings: ProviderSettings
    ) -> None:
        self.address = address
        self.vendor = vendor
        self.settings = settings
        self.has_tools = bool(prefix.tools)
        self.author = self._author()
        fields, messages = self.stable_part(prefix)
        fields.pop(self.conversation_field, None)
        fields.pop(cap := self.output_tokens_field(), None)
        opening = strictjson.encode(fields | {self.conversation_field: messages})
        self._opening = opening.removesuffix(b"]}") + b"," * bool(messages)
        self._cap = cap.encode()

    def body(self, call: Call) -> bytes:
        said = self._with_ids_it_takes(call.turns) if self.has_tools else call.turns
        turns = strictjson.encode(self.conversation(said))
        return b'%b%b,"%b":%d}' % (self._opening, turns[1:], self._cap, call.output_tokens)

    def _with_ids_it_takes(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        """Another server's ids of tool calls may be of a form that this one refuses, or repeat."""
        written, seen = list(turns), set[str]()
        for n, turn in enumerate(turns):
            ids = [call.id for call in turn.tool_calls]
            is_foreign = ids and not self.as_it_came(turn)
            if is_foreign and not (
                seen.isdisjoint(ids) and all(re.fullmatch(self.vendor.call_ids, id) for id in ids)
            ):
                ids = [f"t{n:04}c{position:03}" for position in range(len(ids))]
                calls = zip(turn.tool_calls, ids, strict=True)
                outputs = zip(turns[n + 1].tool_outputs, ids, strict=True)
                written[n : n + 2] = (
                    replace(turn, tool_calls=tuple(replace(c, id=id) for c, id in calls)),
                    Turn("tool", "", tool_outputs=tuple(replace(o, call_id=i) for o, i in outputs)),
                )
            seen.update(ids)
        return written

    def conversation(self, turns: Sequence[Turn]) -> list[Json]:
        return [message for turn in turns for message in self.messages(turn)]

    def _author(self) -> str:
        """Those with the same author understand each other's turns."""
        url = httpx.URL(self.address.url)
        return f"{self.name} {url.host}:{url.port}"

    def sign(self, parts: Sequence[Json]) -> Json:
        """A turn with tool calls as it came, for `Reply.signed`: servers check what returns."""
        text = json.dumps(parts, ensure_ascii=False).encode(errors="replace")  # half characters
        return {"author": self.author, "parts": json.loads(text)}

    def as_it_came(self, turn: Turn) -> list[Json] | None:
        """None for another server's turn, whose signatures and fields this one would refuse."""
        is_ours = isinstance(turn.signed, dict) and turn.signed.get("author") == self.author
        return turn.signed["parts"] if is_ours else None

    @abstractmethod
    def output_tokens_field(self) -> str: ...

    @abstractmethod
    def stable_part(self, prefix: Prefix) -> tuple[Json, list[Json]]:
        """The body's fields, and the messages that every call starts with."""

    @abstractmethod
    def messages(self, turn: Turn) -> list[Json]: ...

    @abstractmethod
    def read(self, body: Json, call: Call) -> Reply:
        """Raises NoReplyError."""


def parse(received: bytes | bytearray) -> Any:
    """Raises ValueError and RecursionError."""
    try:
        return msgspec.json.decode(received)
    except ValueError:
        # A reply with a bad byte or half a character is still a reply: it fails its attempt.
        return json.loads(received.decode(errors="surrogateescape"))


def expect(kind: type[T], part: Any) -> T:
    """A part of a body that a reply cannot do without. Servers differ in all the rest."""
    if not isinstance(part, kind):
        raise NoReplyError
    return part


def counts(usage: Any) -> dict[str, int]:
    """The token counts in a reply's usage, any part of which may be absent, null or nonsense."""
    found = usage.items() if isinstance(usage, dict) else ()
    return {key: count for key, count in found if type(count) is int and 0 <= count < 2**40}


def text_of(blocks: Any, kind: str = "text", key: str = "text") -> str:
    texts = [block for block in expect(list, blocks) if expect(dict, block).get("type") == kind]
    return "".join(expect(str, block.get(key)) for block in texts)


def tokens_of(logprobs: Any) -> tuple[Token, ...]:
    """Nothing, unless each token has its text and its log-probability."""
    tokens = []
    for one in logprobs if isinstance(logprobs, list) else ():
        match one:
            case {"token": str(text), "logprob": int(logprob) | float(logprob)} if logprob < 1:
                try:  # `token` cannot hold half a character
                    tokens.append(Token(bytes(list(one["bytes"])) or text.encode(), logprob))
                except (KeyError, TypeError, ValueError):
                    tokens.append(Token(text.encode(errors="replace"), logprob))
            case _:
                return ()
    return tuple(tokens)


def link_to(attachment: Attachment) -> str:
    return attachment.url or f"data:{attachment.media_type};base64,{attachment.data}"


def tool_call(call_id: Any, function: Json, position: int) -> ToolCall:
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    parts = call_id or f"call_{position}", function.get("name") or "", text
    return ToolCall(*(strictjson.encodable(str(part)) for part in parts))


def arguments_of(call: ToolCall) -> Json:
    """For the history of a later round. The model has been told if they were no object."""
    try:
        arguments = strictjson.loads(call.arguments)
    except strictjson.JsonError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def function_of(call: ToolCall) -> Json:
    """Several servers parse the history's arguments, and refuse the whole call for a bad one."""
    return {"name": call.name, "arguments": call.arguments if arguments_of(call) else "{}"}
