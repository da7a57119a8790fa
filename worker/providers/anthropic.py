"""Anthropic's Messages API."""

import json
from typing import Any, Literal

from worker.formats.strictjson import encodable
from worker.providers.calls import Attachment, Prefix, Reply, ToolCall, ToolOutput, Turn
from worker.providers.hosted import HostedProvider, arguments_of, counts, expect, text_of

# The newer version refuses any `temperature`; `headers` can still select it.
_API_VERSION = "2023-06-01"
_THINKING = ("thinking", "redacted_thinking")
_FINISH: dict[str, Literal["stop", "cut_off", "refused", "discarded"]] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "discarded",
    "schema_enforcement_failed": "discarded",
    "refusal": "refused",
}


def _block(attachment: Attachment) -> dict[str, Any]:
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.data}
    return {
        "type": "document" if attachment.media_type == "application/pdf" else "image",
        "source": {"type": "url", "url": attachment.url} if attachment.url else source,
    }


def _tool_call(block: dict[str, Any]) -> ToolCall:
    call_id, name = (encodable(expect(str, block.get(key))) for key in ("id", "name"))
    return ToolCall(call_id, name, json.dumps(block.get("input", {})))


def _tool_result(output: ToolOutput) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": output.call_id, "content": output.text}
    return {**result, "is_error": output.is_error}


class AnthropicProvider(HostedProvider):
    dialect = "anthropic"
    default_url = "https://api.anthropic.com"
    path = "/messages"

    def _full_path(self, base: str) -> str:
        return base.removesuffix(self.path).removesuffix("/v1") + "/v1" + self.path

    def key_headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": _API_VERSION} | ({"x-api-key": key} if key else {})

    def stable_part(self, prefix: Prefix) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        system: list[dict[str, Any]] = [{"type": "text", "text": prefix.system}]
        examples = [message for turn in prefix.examples for message in self.messages(turn)]
        if self.settings.prompt_cache:
            last_stable = examples[-1]["content"][-1] if examples else system[0]
            last_stable["cache_control"] = {"type": "ephemeral"}
        fields = {"model": prefix.model, **prefix.params, "system": system}
        if prefix.schema is not None:
            shape = {"format": {"type": "json_schema", "schema": prefix.schema}}
            fields["output_config"] = {**fields.get("output_config", {}), **shape}
        if prefix.tools:
            fields["tools"] = [
                {"name": tool.name, "description": tool.summary, "input_schema": tool.schema}
                for tool in prefix.tools
            ]
        return fields, examples

    def messages(self, turn: Turn) -> list[dict[str, Any]]:
        if turn.tool_outputs:
            return [{"role": "user", "content": list(map(_tool_result, turn.tool_outputs))}]
        if turn.tool_calls:
            thinking = turn.signed if isinstance(turn.signed, list) else []
            said = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
            uses = [
                {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
                for call in turn.tool_calls
            ]
            return [{"role": turn.role, "content": thinking + said + uses}]
        blocks = list(map(_block, turn.attachments))
        if turn.text.strip() or not blocks:  # a blank text block is refused
            blocks.append({"type": "text", "text": turn.text if turn.text.strip() else '""'})
        return [{"role": turn.role, "content": blocks}]

    def read(self, body: dict[str, Any]) -> Reply:
        blocks, usage = expect(list, body.get("content")), counts(body.get("usage"))
        text = text_of(blocks)
        finish = _FINISH.get(str(body.get("stop_reason")), "stop")
        if finish == "refused" and isinstance(details := body.get("stop_details"), dict):
            text = str(details.get("explanation") or text)
        read = usage.get("cache_read_input_tokens", 0)
        written = usage.get("cache_creation_input_tokens", 0)
        # As they came, since the API checks their signatures.
        thinking = [b for b in blocks if b.get("type") in _THINKING]
        calls = tuple(_tool_call(block) for block in blocks if block.get("type") == "tool_use")
        uncached = usage.get("input_tokens")
        return Reply(
            text,
            finish,
            None if uncached is None else uncached + read + written,
            usage.get("output_tokens"),
            read,
            written,
            bool(thinking),
            calls,
            thinking,
        )
