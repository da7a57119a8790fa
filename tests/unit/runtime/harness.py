"""A runtime with one intent, `T`, and a scripted model."""

from contextlib import asynccontextmanager

import pytest

from worker import InMemoryCatalog, Runtime, ValidatorRegistry
from worker.runtime import retries
from worker.runtime.policy import Policy
from worker.runtime.request import read_request
from worker.runtime.retries import Patience
from worker.testing import ScriptedProvider


def shaped(schema):
    return {"kind": "schema", "schema": schema}


BAY = shaped({"type": "object", "properties": {"bay": {"type": "integer"}}, "required": ["bay"]})


def intent(**keys):
    return {"name": "T", "instruction": "Find the bay.", "shape": BAY} | keys


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_BACKOFF", 0)


@asynccontextmanager
async def scripted(steps, settings=None, code=None, **keys):
    model = ScriptedProvider(steps)
    catalog = InMemoryCatalog([intent(**keys)], validators=ValidatorRegistry(code))
    async with Runtime(settings, catalog=catalog, providers={"default": model}) as runtime:
        yield runtime, model


async def handle(runtime, policy=None, **keys):
    """As a request from outside, which may only tighten limits."""
    request = read_request({"intent": "T", "input": "bay 4"} | keys, "r-1")
    result, _ = await runtime.engine.submit(
        request, policy or Policy(Patience.NOTHING, reports_finished=False)
    )
    return result


async def run(steps, settings=None, code=None, request=None, **keys):
    async with scripted(steps, settings, code, **keys) as (runtime, model):
        return await handle(runtime, **request or {}), list(model.calls)


def codes(result):
    return [(issue.source, issue.code) for issue in result.issues]
