"""A model's reply in each API's form, with the reasoning that its vendor wants back."""

import json
from dataclasses import dataclass, field


@dataclass
class Use:
    """The model asks for a tool. Without a name, for the first that it is offered."""

    name: str | None = None
    arguments: dict = field(default_factory=dict)


_SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
ON_CALL = {"gemini": _SIGNED, "vertex": _SIGNED}
ON_TURN = {
    "deepseek": {"reasoning_content": "I should look."},
    "llamacpp": {"reasoning_content": "I should look."},
    "openrouter": {"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}]},
    **{name: {"reasoning": "I should look."} for name in ("groq", "vllm", "ollama")},
}


def chat(vendor, step, call_id):
    message = {"role": "assistant", "content": step}
    if is_use := isinstance(step, Use):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"id": call_id, "type": "function", "function": function, **ON_CALL.get(vendor, {})}
        message |= {"content": None, "tool_calls": [call], **ON_TURN.get(vendor, {})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if is_use else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    about = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m"}
    return about | {"choices": [choice], "usage": usage}, [message]


def responses(vendor, step, call_id):
    items = [{"type": "reasoning", "id": f"rs_{call_id}", "summary": [], "encrypted_content": "c2"}]
    if isinstance(step, Use):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        items.append({"type": "function_call", "id": "fc_1", "call_id": call_id, **function})
    else:
        content = [{"type": "output_text", "text": step, "annotations": []}]
        items.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    items[-1]["status"] = "completed"
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 4}
    about = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "error": None}
    about |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return about | {"status": "completed", "output": items, "usage": usage}, items


def messages(vendor, step, call_id):
    blocks = [{"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}]
    if is_use := isinstance(step, Use):
        blocks += [
            {"type": "text", "text": "I will look."},
            {"type": "redacted_thinking", "data": "c2ln"},
            {"type": "tool_use", "id": call_id, "name": step.name, "input": step.arguments},
        ]
    else:
        blocks.append({"type": "text", "text": step})
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": blocks}
    body["stop_reason"] = "tool_use" if is_use else "end_turn"
    body["usage"] = {"input_tokens": 100, "output_tokens": 10}
    return body, [{"role": "assistant", "content": blocks}]


def error(vendor, api, status, message):
    if api == "messages":
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    if vendor in ("gemini", "vertex"):
        return [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]
    if vendor == "openrouter":
        raw = {"raw": json.dumps({"error": {"message": message}})}
        return {"error": {"code": status, "message": "Provider returned error", "metadata": raw}}
    return {"error": {"message": message, "type": "invalid_request_error", "code": None}}
