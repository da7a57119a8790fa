from contextlib import asynccontextmanager

import pytest

from worker.providers import Call, Prefix, ProviderError, ProviderSettings, Turn
from worker.providers.batches import NotRunError
from worker.providers.hosted import HostedProvider

PREFIX = Prefix("m", "Repeat it.")


def only(kind):
    return pytest.mark.parametrize("server", [kind], indirect=True)


@asynccontextmanager
async def started(settings, transport=None):
    provider = HostedProvider(ProviderSettings(**settings), transport)
    await provider.start()
    try:
        yield provider
    finally:
        await provider.close()


def call(text, prefix=PREFIX):
    return Call(prefix, (Turn("user", text),), 50)


async def prepare(batches, texts, token="t1", prefix=PREFIX):
    lines = [batches.line(f"{token}-{n}", call(text, prefix)) for n, text in enumerate(texts)]
    return await batches.prepare(token, batches.kind(call("", prefix)), lines)


async def submit(batches, texts, token="t1", prefix=PREFIX):
    return await batches.create(await prepare(batches, texts, token, prefix))


async def outcomes(batches, job_id, prefix=PREFIX):
    """By the call's number, its reply or what reading it raises."""
    found = {}
    async for call_id, raw in batches.results(job_id):
        number = int(call_id.partition("-")[2])
        try:
            found[number] = batches.read(raw, call("", prefix))
        except (ProviderError, NotRunError) as error:
            found[number] = error
    return found
