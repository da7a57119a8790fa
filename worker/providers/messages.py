"""The Messages API, of `kind: anthropic`."""

import json

from worker.formats.strictjson import encodable
from worker.providers.api import Api, Json, arguments_of, counts, expect, text_of
from worker.providers.calls import Attachment, Call, Prefix, Reply, ToolCall, ToolOutput, Turn
from worker.providers.finishes import finish_of

# The newer version refuses any `temperature`; `headers` can still select it.
API_VERSION = "2023-06-01"
_THINKING = ("thinking", "redacted_thinking")


def _block(attachment: Attachment) -> Json:
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.data}
    return {
        "type": "document" if attachment.media_type == "application/pdf" else "image",
        "source": {"type": "url", "url": attachment.url} if attachment.url else source,
    }


def _tool_call(block: Json) -> ToolCall:
    call_id, name = (encodable(expect(str, block.get(key))) for key in ("id", "name"))
    return ToolCall(call_id, name, json.dumps(block.get("input", {})))


def _tool_result(output: ToolOutput) -> Json:
    result = {"type": "tool_result", "tool_use_id": output.call_id, "content": output.text}
    return {**result, "is_error": output.is_error}


def _is_blank(block: Json) -> bool:
    """A model may write such a block, but a request may not hold one."""
    return block.get("type") == "text" and not block["text"].strip()


class Messages(Api):
    name = "messages"

    def _author(self) -> str:
        return self.name if self.vendor.shares_signatures else super()._author()

    def output_tokens_field(self) -> str:
        return "max_tokens"

    def stable_part(self, prefix: Prefix) -> tuple[Json, list[Json]]:
        system: list[Json] = [{"type": "text", "text": prefix.system}]
        examples = self.conversation(prefix.examples)
        if self.settings.prompt_cache:
            last_stable = examples[-1]["content"][-1] if examples else system[0]
            last_stable["cache_control"] = {"type": "ephemeral"}
        version = self.address.body_version
        named = {"anthropic_version": version} if version else {"model": self.address.model}
        fields = {**named, **prefix.params, "system": system}
        if prefix.schema is not None:
            shape = {"format": {"type": "json_schema", "schema": prefix.schema}}
            fields["output_config"] = {**fields.get("output_config", {}), **shape}
        if prefix.tools:
            fields["tools"] = [
                {"name": tool.name, "description": tool.summary, "input_schema": tool.schema}
                for tool in prefix.tools
            ]
        return fields, examples

    def messages(self, turn: Turn) -> list[Json]:
        if turn.tool_outputs:
            return [{"role": "user", "content": list(map(_tool_result, turn.tool_outputs))}]
        if turn.tool_calls:
            said = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
            uses = [
                {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
                for call in turn.tool_calls
            ]
            return [{"role": turn.role, "content": self.as_it_came(turn) or said + uses}]
        blocks = list(map(_block, turn.attachments))
        if turn.text.strip() or not blocks:  # a blank text block is refused
            blocks.append({"type": "text", "text": turn.text if turn.text.strip() else '""'})
        return [{"role": turn.role, "content": blocks}]

    def read(self, body: Json, call: Call) -> Reply:
        blocks, usage = body.get("content"), counts(body.get("usage"))
        finish = finish_of(reason := body.get("stop_reason"))
        blocks = expect(list, [] if blocks is None and reason else blocks)  # null may mean none
        text = text_of(blocks)
        if finish == "refused" and isinstance(details := body.get("stop_details"), dict):
            text = str(details.get("explanation") or text)
        read = usage.get("cache_read_input_tokens", 0)
        written = usage.get("cache_creation_input_tokens", 0)
        calls = tuple(_tool_call(block) for block in blocks if block.get("type") == "tool_use")
        uncached = usage.get("input_tokens")
        return Reply(
            text,
            finish,
            None if uncached is None else uncached + read + written,
            usage.get("output_tokens"),
            read,
            written,
            any(block.get("type") in _THINKING for block in blocks),
            calls,
            self.sign([block for block in blocks if not _is_blank(block)]) if calls else None,
            reason if isinstance(reason, str) else None,
        )
