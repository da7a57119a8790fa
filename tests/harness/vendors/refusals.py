"""What each vendor is documented, or reported, to answer with a 400."""

import json
import re
from itertools import pairwise

from tests.harness.vendors import replies, sdk

_GOOGLE = ("gemini", "vertex")
_PDF_PARTS = {"gemini": "image_url", "vertex": "image_url", "mistral": "document_url"}
_NO_PDFS = ("groq", "deepseek", "vllm", "llamacpp", "ollama")


def _objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner)


def _subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for one in (*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _subschemas(one)


def format_of(body):
    """The answer's format, with its `type` and `schema`, under any API."""
    chat = body.get("response_format", {})
    other = (body.get("text") or body.get("output_config") or {}).get("format", {})
    return chat | chat.get("json_schema", {}) | other


def _schema(vendor, api, schema):
    is_strict = api != "messages" and vendor in ("openai", "azure", "groq")
    if is_strict and schema.get("type") != "object":
        yield "Invalid schema: the root must be an object."
    for node in _subschemas(schema):
        listed, words = node.get("properties"), [v for v in node.get("enum", ()) if type(v) is str]
        is_closed = node.get("additionalProperties") is False
        if (is_strict or api == "messages") and listed is not None and not is_closed:
            yield "Invalid schema: additionalProperties must be false."
        if is_strict:
            if set(listed or ()) != set(node.get("required", ())):
                yield "Invalid schema: every property must be required."
            if any(re.search(r'["\n]', word) for word in (*words, *(listed or ()))):
                yield "Invalid schema: a quote or line break in a literal."
            if len(words) > 250 and sum(map(len, words)) > 15_000:
                yield "Invalid schema: the enum is too long."
        if api == "messages":
            if "enum" in node and isinstance(node.get("type"), list):
                yield "Invalid schema: an enum value does not match the declared type."
            if node.keys() & {"minimum", "maximum", "multipleOf", "minLength", "maxItems"}:
                yield "Invalid schema: a bound is not supported."
        elif (vendor in _GOOGLE and "pattern" in node) or (
            vendor == "vllm" and "multipleOf" in node
        ):
            yield "Invalid schema: a keyword is not supported."


def _gpt(api, body, model):
    is_recent = re.match(r"gpt-(5\.6|6)", model)
    if "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'."
    if api == "chat" and is_recent and "tools" in body and body.get("reasoning_effort") != "none":
        yield "Function tools with reasoning_effort are not supported here. Use /v1/responses."
    if not is_recent and "prompt_cache_breakpoint" in json.dumps(body):
        yield "Unknown parameter: 'prompt_cache_breakpoint'."
    if is_recent and "temperature" in body:
        yield "Unsupported parameter: 'temperature'."
    if "gpt-4" in model and "reasoning.encrypted_content" in body.get("include", ()):
        yield "Encrypted content is not supported with this model."


def _chat(vendor, body):
    asked, turns = format_of(body).get("type"), body["messages"]
    if asked and "tools" in body and vendor in ("groq", "mistral", *_GOOGLE):
        yield "response_format cannot be combined with tool calling."
    if asked == "json_schema" and vendor == "deepseek":
        yield "This response_format type is unavailable now."
    if asked == "json_object" and "json" not in json.dumps(turns).lower():
        yield "response_format json_object needs the word json in the messages."
    for part in _objects(turns):
        is_pdf = "type" in part and "data:application/pdf" in json.dumps(part)
        if is_pdf and (vendor in _NO_PDFS or part["type"] != _PDF_PARTS.get(vendor, "file")):
            yield "invalid message format"
    unreasoned = [t for t in turns if t["role"] == "assistant" and "reasoning_content" not in t]
    if vendor == "deepseek" and "tools" in body and unreasoned:
        yield "The reasoning_content must be passed back."
    if vendor == "mistral" and ("tool", "user") in pairwise(turn["role"] for turn in turns):
        yield "Unexpected role 'user' after role 'tool'."


def _misfits(vendor, api, body):
    extras = {*replies.ON_TURN.get(vendor, ()), *replies.ON_CALL.get(vendor, ())}
    if vendor == "mistral":  # a part of its own, which no SDK here has
        body = json.loads(json.dumps(body))
        for part in _objects(body):
            if part.get("type") == "document_url":
                part |= {"type": "text", "text": part.pop("document_url")}
    return [f"Unknown parameter: {one}" for one in sdk.request_misfits(api, body, extras)]


def refusals(vendor, api, body, given):
    """`given` holds the turns with tool calls that this server wrote, by the id of the call."""
    yield from _misfits(vendor, api, body)
    if schema := format_of(body).get("schema"):
        yield from _schema(vendor, api, schema)
    if vendor in ("openai", "azure") and api != "messages":
        yield from _gpt(api, body, body["model"])
    if api == "chat":
        yield from _chat(vendor, body)
    if api == "responses" and body.get("store") is not False:
        yield "This organization keeps no data: store must be false."
    turns = body["input" if api == "responses" else "messages"]
    blocks = [part for part in _objects(turns) if part.get("type") == "text"]
    if api == "messages" and not all(block["text"].strip() for block in blocks):
        yield "messages: text content blocks must be non-empty."
    for call_id, turn in given.items():
        returned = any(turns[n : n + len(turn)] == turn for n in range(len(turns)))
        if call_id in json.dumps(turns) and not returned:
            yield "The assistant's turn must be passed back unmodified."
