"""The Responses API, without state on the server."""

import re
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
from worker.providers.finishes import Finish, finish_of
from worker.providers.vendors import Vendor

_NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


def is_refused_by_chat(prefix: Prefix, vendor: Vendor) -> bool:
    model, effort = prefix.model.lower(), prefix.params.get("reasoning_effort")
    if re.search(vendor.responses_only, model):
        return True
    if not prefix.tools or effort == "none":
        return False
    asked_to_reason = effort and re.search(vendor.reasons_on_request, model)
    return bool(asked_to_reason or re.search(vendor.reasons_by_default, model))


def _nest(fields: Json, outer: str, inner: str, value: Any) -> None:
    """Leaves a value of the wrong type for the server to refuse."""
    if isinstance(given := fields.get(outer) or {}, dict):
        fields[outer] = given | {inner: value}


def _include(fields: Json, name: str) -> None:
    if isinstance(given := fields.get("include") or [], list) and name not in given:
        fields["include"] = [*given, name]


def _respelled(params: Json) -> Json:
    """One provider's calls may go by either API, so `params` are written for chat."""
    fields = dict(params)
    for name, place in _NESTED.items():
        if name in fields:
            _nest(fields, *place, fields.pop(name))
    if fields.pop("logprobs", None):
        _include(fields, "message.output_text.logprobs")
    choice = fields.get("tool_choice")
    if isinstance(choice, dict) and isinstance(choice.get("function"), dict):
        fields["tool_choice"] = {"type": "function", **choice["function"]}
    return fields


def _message(role: str, content: Any) -> Json:
    return {"type": "message", "role": role, "content": content}


def _asked(call: ToolCall) -> Json:
    return {"type": "function_call", "call_id": call.id, **function_of(call)}


def _part(attachment: Attachment) -> Json:
    link = link_to(attachment)
    if attachment.media_type != "application/pdf":
        return {"type": "input_image", "image_url": link, "detail": "auto"}
    if attachment.url:
        return {"type": "input_file", "file_url": link}
    return {"type": "input_file", "filename": "attachment.pdf", "file_data": link}


def _ending(body: Json, items: list[Json]) -> tuple[Finish, str]:
    status, details = body.get("status") or "completed", body.get("incomplete_details")
    reason = details.get("reason") if isinstance(details, dict) else None
    if status not in ("completed", "incomplete"):
        raise NoReplyError
    if status == "incomplete" or reason:
        finish = finish_of(reason)
        return "discarded" if finish == "stop" else finish, str(reason or status)
    if any(item.get("status") == "incomplete" for item in items):
        return "discarded", "incomplete"
    return "stop", status


class Responses(Api):
    name = "responses"
    conversation_field = "input"

    def output_tokens_field(self) -> str:
        return "max_output_tokens"

    def stable_part(self, prefix: Prefix) -> tuple[Json, list[Json]]:
        params = prefix.params | ({"logprobs": True} if prefix.wants_logprobs else {})
        fields = {"model": self.address.model, "store": False, **_respelled(params)}
        if prefix.schema is not None:
            named = {"name": prefix.name, "strict": True, "schema": prefix.schema}
            _nest(fields, "text", "format", {"type": "json_schema", **named})
        elif prefix.wants_json:
            _nest(fields, "text", "format", {"type": "json_object"})
        if prefix.tools:
            # Here a tool is strict unless told, which would make its optional arguments required.
            fields["tools"] = [
                {"type": "function", "name": tool.name, "description": tool.summary}
                | {"parameters": tool.schema, "strict": False}
                for tool in prefix.tools
            ]
            if not re.search(self.vendor.no_encrypted_reasoning, prefix.model.lower()):
                _include(fields, "reasoning.encrypted_content")
        # Not as `instructions`, which take no breakpoint. Nor does an assistant's turn.
        stable = [_message("system", prefix.system), *self.conversation(prefix.examples)]
        last = next(one for one in reversed(stable) if one["role"] != "assistant")
        mark_for_cache(self, fields, last, "input_text")
        return fields, stable

    def messages(self, turn: Turn) -> list[Json]:
        if turn.tool_outputs:
            return [
                {"type": "function_call_output", "call_id": output.call_id, "output": output.text}
                for output in turn.tool_outputs
            ]
        if turn.tool_calls:
            said = [_message(turn.role, turn.text)] if turn.text.strip() else []
            return self.as_it_came(turn) or [*said, *map(_asked, turn.tool_calls)]
        if turn.attachments:
            parts = [{"type": "input_text", "text": turn.text}, *map(_part, turn.attachments)]
            return [_message(turn.role, parts)]
        return [_message(turn.role, turn.text)]

    def read(self, body: Json, call: Call) -> Reply:
        items = [expect(dict, item) for item in expect(list, body.get("output"))]
        finish, reason = _ending(body, items)
        parts: list[Any] = []
        calls: list[ToolCall] = []
        for position, item in enumerate(items):
            if item.get("type") == "function_call":
                calls.append(tool_call(item.get("call_id"), item, position))
                items[position] = item | _asked(calls[-1])
            elif item.get("type") == "message" and item.get("phase") != "commentary":
                parts += expect(list, item.get("content") or [])
        text, refusal = text_of(parts, "output_text"), text_of(parts, "refusal", "refusal")
        usage = counts(written := body.get("usage"))
        cache = counts(isinstance(written, dict) and written.get("input_tokens_details"))
        is_at_cap = usage.get("output_tokens", -1) >= call.output_tokens
        if any(part.get("type") == "refusal" for part in parts):
            text, finish = refusal, "refused"
        elif finish == "stop" and is_at_cap and not self.vendor.reports_incomplete:
            finish = "cut_off"
        return Reply(
            text,
            finish,
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            cache.get("cached_tokens", 0),
            cache.get("cache_write_tokens", 0),
            any(item.get("type") == "reasoning" for item in items),
            tuple(calls),
            self.sign(items) if calls else None,
            reason,
            tuple(token for part in parts for token in tokens_of(part.get("logprobs"))),
        )
