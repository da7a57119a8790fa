"""Whether a job exists, when the answer to creating it was lost."""

import asyncio
import dataclasses
import time

import pytest

from tests.harness.waiting import wait_for
from tests.integration.providers.batches.jobs import only, prepare, submit
from worker.providers import ProviderError
from worker.providers.batches import NotCreatedError, Search

ABSENT, UNDECIDED = Search(is_absent=True), Search()


async def find(batches, token="t1", count=2, known=(), ends_in=0):
    async def is_known(job_id):
        return job_id in known

    return await batches.find(token, time.time() - 60, time.time() + ends_in, count, is_known)


@pytest.mark.parametrize(
    ("status", "message", "cause", "is_certain"),
    [
        (400, "Enqueued token limit reached.", "rate_limit", True),
        (401, "No.", "bad_key", True),
        (413, "The request is too large.", "bad_request", True),
        (408, "No.", "server_error", False),
        (503, "No.", "unavailable", False),
        (500, "No.", "server_error", False),
    ],
)
async def test_only_a_refusal_proves_that_there_is_no_job(
    server, batches, status, message, cause, is_certain
):
    prepared = await prepare(batches, ["a"])
    server.trouble = lambda request: server.error(status, message)
    with pytest.raises(ProviderError) as raised:
        await batches.create(prepared)
    assert (raised.value.cause, raised.value.blames_input) == (cause, False)
    assert isinstance(raised.value, NotCreatedError) == is_certain


async def test_a_vendor_that_cannot_be_reached_has_made_no_job(server, batches):
    prepared = await prepare(batches, ["a"])
    server.go_away()
    with pytest.raises(ProviderError):  # which uses up a connection that was kept open
        await batches.status("any")
    with pytest.raises(NotCreatedError, match="no connection"):
        await batches.create(prepared)
    server.come_back()
    assert await batches.create(prepared) == server.jobs[0].id


async def test_a_job_whose_answer_was_dropped_is_made_once_and_found(server, batches):
    await submit(batches, ["x", "y"], "t0")
    server.create_faults = ["drop"]
    with pytest.raises(ProviderError) as raised:
        await submit(batches, ["a", "b"])
    assert not isinstance(raised.value, NotCreatedError)
    await submit(batches, ["x", "y"], "t2")
    server.end()
    assert (len(server.jobs), await find(batches)) == (3, Search(server.jobs[1].id))
    assert await find(batches, "t3") == ABSENT


async def test_a_job_is_found_while_it_runs_only_where_it_can_be_marked(server, batches):
    server.create_faults = ["hang"]
    creating = asyncio.create_task(submit(batches, ["a", "b"]))
    (job,) = await asyncio.to_thread(wait_for, server.running)
    assert await find(batches) == {"openai": Search(job.id), "anthropic": UNDECIDED}[server.kind]
    assert creating.cancel()


async def test_no_job_is_absent_while_it_may_be_on_its_way(batches):
    assert (await find(batches, ends_in=60), await find(batches)) == (UNDECIDED, ABSENT)


@only("anthropic")
async def test_running_jobs_that_cannot_be_it_do_not_delay_the_answer(server, batches):
    known = await submit(batches, ["x", "y"], "t0")
    await submit(batches, ["x"], "t2")
    await submit(batches, ["x", "y"], "t3")
    server.jobs[-1].created_at += 3600
    assert (await find(batches), await find(batches, known=[known])) == (UNDECIDED, ABSENT)


async def test_the_search_allows_for_clocks_and_pages_only_as_far_back_as_needed(server, batches):
    job_id = await submit(batches, ["a", "b"])
    await submit(batches, ["x"], "t2")
    server.end()
    ours, other = server.jobs
    ours.created_at -= 300
    newer = [dataclasses.replace(other, id=f"new{n}") for n in range(150)]
    older = [dataclasses.replace(other, id=f"old{n}", created_at=1) for n in range(500)]
    server.jobs[:] = [*older, ours, *newer]
    assert await find(batches) == Search(job_id)
    server.requests.clear()
    assert await find(batches, "t3", count=3) == ABSENT
    assert len(server.requests) == 2


async def test_a_list_that_cannot_be_read_decides_nothing(server, batches):
    server.trouble = lambda request: server.error(404, "No such path.")
    with pytest.raises(ProviderError):
        await find(batches)
