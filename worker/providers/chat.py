"""The Chat Completions API, which most servers speak."""

from collections.abc import Sequence
from typing import Any

from worker.providers.api import (
    Api,
    Json,
    NoReplyError,
    counts,
    expect,
    function_of,
    link_to,
    text_of,
    tokens_of,
    tool_call,
)
from worker.providers.breakpoints import mark_for_cache
from worker.providers.calls import Attachment, Call, Prefix, Reply, ToolCall, Turn
from worker.providers.finishes import finish_of


def _function(**fields: Any) -> Json:
    return {"type": "function", "function": fields}


def _asked(call: ToolCall) -> Json:
    return {"id": call.id, **_function(**function_of(call))}


def _returnable(message: Json, calls: Sequence[ToolCall]) -> Json:
    """The model's message, with what a request must have and without what none may have."""
    asked = [
        written | _asked(call) | {"function": written["function"] | function_of(call)}
        for written, call in zip(message["tool_calls"], calls, strict=True)
    ]
    kept = {key: value for key, value in message.items() if key != "annotations"}
    return kept | {"role": "assistant", "content": message.get("content"), "tool_calls": asked}


class Chat(Api):
    name = "chat"

    def output_tokens_field(self) -> str:
        return self.settings.output_tokens_field or self.vendor.output_tokens_field

    def stable_part(self, prefix: Prefix) -> tuple[Json, list[Json]]:
        fields = {"model": self.address.model, **prefix.params}
        if prefix.schema is not None:
            named = {"name": prefix.name, "strict": True, "schema": prefix.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": named}
        elif prefix.wants_json:
            fields["response_format"] = {"type": "json_object"}
        if prefix.wants_logprobs:
            fields["logprobs"] = True
        if prefix.tools:
            fields["tools"] = [
                _function(name=tool.name, description=tool.summary, parameters=tool.schema)
                for tool in prefix.tools
            ]
        stable = [{"role": "system", "content": prefix.system}, *self.conversation(prefix.examples)]
        mark_for_cache(self, fields, stable[-1], "text")
        return fields, stable

    def conversation(self, turns: Sequence[Turn]) -> list[Json]:
        written: list[Json] = []
        for turn in turns:
            follows_tool = written and turn.role == "user" and written[-1]["role"] == "tool"
            if follows_tool and not self.vendor.takes_user_after_tool:
                written.append({"role": "assistant", "content": "…"})
            written += self.messages(turn)
        return written

    def messages(self, turn: Turn) -> list[Json]:
        if turn.tool_outputs:
            return [
                {"role": "tool", "tool_call_id": output.call_id, "content": output.text}
                for output in turn.tool_outputs
            ]
        if turn.tool_calls:
            return self.as_it_came(turn) or [self._foreign(turn)]
        if turn.attachments:
            parts = [{"type": "text", "text": turn.text}, *map(self._part, turn.attachments)]
            return [{"role": turn.role, "content": parts}]
        if turn.role == "assistant" and self.has_tools:
            return [{"role": turn.role, "content": turn.text, **self.vendor.foreign_turn}]
        return [{"role": turn.role, "content": turn.text}]

    def _foreign(self, turn: Turn) -> Json:
        calls = [{**_asked(call), **self.vendor.foreign_call} for call in turn.tool_calls]
        said = {"role": turn.role, "content": turn.text or None, "tool_calls": calls}
        return {**said, **self.vendor.foreign_turn}

    def _part(self, attachment: Attachment) -> Json:
        link = link_to(attachment)
        kind = self.vendor.pdf_part if attachment.media_type == "application/pdf" else "image_url"
        forms = {
            "file": {"filename": "attachment.pdf", "file_data": link},
            "image_url": {"url": link},
            "document_url": link,
        }
        return {"type": kind, kind: forms[kind]}

    def read(self, body: Json, call: Call) -> Reply:
        match body.get("choices"):
            case [dict(choice), *_]:
                reason = choice.get("finish_reason")
            case _:
                raise NoReplyError
        finish = "stop" if reason == "stop" else finish_of(reason)
        if choice.get("error") or (finish == "discarded" and str(reason).lower() == "error"):
            raise NoReplyError
        # A gateway may say `stop` for a reason of the model's own server that it does not know.
        native = choice.get("native_finish_reason")
        if native and finish_of(native) in ("cut_off", "refused"):
            reason, finish = native, finish_of(native)
        message = choice.get("message")
        message = expect(dict, message if finish == "stop" else message or {})
        text, refusal = message.get("content") or "", message.get("refusal")
        calls: tuple[ToolCall, ...] = ()
        if asked := message.get("tool_calls"):
            calls = tuple(
                tool_call(expect(dict, one).get("id"), expect(dict, one.get("function")), position)
                for position, one in enumerate(expect(list, asked))
            )
        usage = counts(written := body.get("usage"))
        prompt, output = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if prompt is not None and (total := usage.get("total_tokens")):
            output = max(output or 0, total - prompt)  # some count reasoning in the total alone
        details = isinstance(written, dict) and written.get("prompt_tokens_details")
        cache = counts(details) if details else {}
        scored = choice.get("logprobs") if call.prefix.wants_logprobs else None
        return Reply(
            str(refusal) if refusal else text if isinstance(text, str) else text_of(text),
            "refused" if refusal else finish,
            prompt,
            output,
            cache.get("cached_tokens", 0),
            cache.get("cache_write_tokens", 0),
            bool(message.get("reasoning") or message.get("reasoning_content")),
            calls,
            self.sign([_returnable(message, calls)]) if calls else None,
            reason if isinstance(reason, str) else None,
            tokens_of(scored.get("content")) if isinstance(scored, dict) else (),
        )
