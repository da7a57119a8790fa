"""Instructor, in the peers' environment. Reads a text a line, and writes an answer or null."""

import json
import logging
import sys
import unicodedata
from typing import Literal

import instructor
from instructor.core import IncompleteOutputException, InstructorRetryException
from openai import OpenAI
from pydantic import create_model, field_validator

job = json.loads(sys.argv[1])
logging.getLogger("instructor").setLevel(logging.CRITICAL)


def fold(text):
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def grounded(value, info):
    """The test of the worker's `grounded` rule."""
    if value is not None and fold(value) not in fold(info.context["text"]):
        raise ValueError(
            f"{info.field_name} must come from the input, and {json.dumps(value)} is not in it."
        )
    return value


Answer = create_model(
    "Answer",
    __validators__={"grounded": field_validator("*")(grounded)} if job["grounded"] else {},
    **{
        name: (Literal[tuple(field["enum"])] if "enum" in field else str | None, ...)
        for name, field in job["fields"].items()
    },
)
openai = OpenAI(base_url=job["url"], api_key="none", max_retries=0)
client = instructor.from_openai(openai, mode=instructor.Mode.JSON_SCHEMA)

for line in sys.stdin:
    text = json.loads(line)
    try:
        answer = client.create(
            model=job["model"],
            response_model=Answer,
            messages=[*map(dict, job["messages"]), {"role": "user", "content": text}],
            context={"text": text},
            temperature=0,
            max_tokens=job["output_tokens"],
            max_retries=job["tries"] - 1,
        ).model_dump()
    except (InstructorRetryException, IncompleteOutputException):
        answer = None
    print(json.dumps(answer), flush=True)
