"""OpenAI's chat completions, and the many servers that speak it."""

import json
from functools import cached_property
from typing import Any, Literal

from worker.formats import strictjson
from worker.providers.calls import Attachment, Prefix, Reply, ToolCall, Turn
from worker.providers.hosted import (
    HostedProvider,
    NoReplyError,
    arguments_of,
    counts,
    expect,
    text_of,
)

_NEWER_HOSTS = (".openai.com", ".azure.com")
_FINISH: dict[str, Literal["cut_off", "refused"]] = {
    "length": "cut_off",
    "max_tokens": "cut_off",
    "model_length": "cut_off",
    "abort": "cut_off",
    "content_filter": "refused",
}


def _part(attachment: Attachment) -> dict[str, Any]:
    address = attachment.url or f"data:{attachment.media_type};base64,{attachment.data}"
    if attachment.media_type == "application/pdf":
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": address}}
    return {"type": "image_url", "image_url": {"url": address}}


def _function(**fields: Any) -> dict[str, Any]:
    return {"type": "function", "function": fields}


def _tool_call(asked: Any, position: int) -> ToolCall:
    function = expect(dict, expect(dict, asked).get("function"))
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    parts = asked.get("id") or f"call_{position}", function.get("name") or "", text
    return ToolCall(*(strictjson.encodable(str(part)) for part in parts))


def _call_in_history(call: ToolCall, signed: Any) -> dict[str, Any]:
    # Several servers parse the history's arguments, and refuse the whole call for a bad one.
    arguments = strictjson.encode(arguments_of(call)).decode()
    written = {"id": call.id, **_function(name=call.name, arguments=arguments)}
    signature = signed.get(call.id) if isinstance(signed, dict) else None
    return written | {"extra_content": signature} if signature else written


class OpenAIProvider(HostedProvider):
    default_url = "https://api.openai.com/v1"
    path = "/chat/completions"

    @cached_property
    def output_tokens_field(self) -> str:  # type: ignore[override]
        # OpenAI's newer models refuse the old name; Ollama ignores the new one, and has no cap.
        default = "max_completion_tokens" if self.url.host.endswith(_NEWER_HOSTS) else "max_tokens"
        return self.settings.output_tokens_field or default

    def key_headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def stable_part(self, prefix: Prefix) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        fields = {"model": prefix.model, **prefix.params}
        if prefix.schema is not None:
            named = {"name": prefix.name, "strict": True, "schema": prefix.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": named}
        elif prefix.wants_json:
            fields["response_format"] = {"type": "json_object"}
        if prefix.tools:
            fields["tools"] = [
                _function(name=tool.name, description=tool.summary, parameters=tool.schema)
                for tool in prefix.tools
            ]
        examples = [message for turn in prefix.examples for message in self.messages(turn)]
        return fields, [{"role": "system", "content": prefix.system}, *examples]

    def messages(self, turn: Turn) -> list[dict[str, Any]]:
        if turn.tool_outputs:
            return [
                {"role": "tool", "tool_call_id": output.call_id, "content": output.text}
                for output in turn.tool_outputs
            ]
        if turn.tool_calls:
            calls = [_call_in_history(call, turn.signed) for call in turn.tool_calls]
            return [{"role": turn.role, "content": turn.text or None, "tool_calls": calls}]
        if turn.attachments:
            parts = [{"type": "text", "text": turn.text}, *map(_part, turn.attachments)]
            return [{"role": turn.role, "content": parts}]
        return [{"role": turn.role, "content": turn.text}]

    def read(self, body: dict[str, Any]) -> Reply:
        choice = expect(dict, next(iter(expect(list, body.get("choices"))), None))
        reason = str(choice.get("finish_reason")).lower()  # a gateway may pass on MAX_TOKENS
        if choice.get("error") or reason == "error":
            raise NoReplyError
        message = choice.get("message")
        message = expect(dict, message or {} if reason in _FINISH else message)
        text = message.get("content") or ""
        refusal, calls, signatures = message.get("refusal"), [], {}
        for position, asked in enumerate(expect(list, message.get("tool_calls") or [])):
            calls.append(_tool_call(asked, position))
            # Gemini signs each call, and refuses the next round without the signature.
            signatures[calls[-1].id] = asked.get("extra_content")
        usage = counts(written := body.get("usage"))
        prompt, output = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if prompt is not None and (total := usage.get("total_tokens")):
            output = max(output or 0, total - prompt)  # Gemini counts thinking in the total alone
        details = isinstance(written, dict) and written.get("prompt_tokens_details")
        cache = counts(details) if details else {}
        return Reply(
            str(refusal) if refusal else text if isinstance(text, str) else text_of(text),
            "refused" if refusal else _FINISH.get(reason, "stop"),
            prompt,
            output,
            cache.get("cached_tokens", 0),
            cache.get("cache_write_tokens", 0),
            bool(message.get("reasoning") or message.get("reasoning_content")),
            tuple(calls),
            signatures or None,
        )
