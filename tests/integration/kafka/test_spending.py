"""Budgets, the journal and batch jobs, through worker processes and Kafka."""

import contextlib
import sqlite3

from tests.harness.batches import OpenAIBatches
from tests.harness.waiting import wait_for


def pages(rig):
    with contextlib.closing(sqlite3.connect(rig.folder / "data" / "store.sqlite")) as db:
        replied = db.execute("SELECT key FROM rows WHERE value LIKE '%\"replied\"%'")
        return len(replied.fetchall())


def test_a_killed_worker_repeats_only_the_open_call_and_a_commit_empties_the_journal(rig, provider):
    rig.configure(journal=True, data_dir="data")
    provider.hold("first")
    rig.send("first", "second", "third", key="one")  # so that no document can be published
    worker = rig.start()
    wait_for(lambda: provider.total() == 3 and pages(rig) == 2, "two replies to be kept")
    worker.kill()
    provider.release()
    rig.start()
    assert [d["usage"]["model_calls"] for d in rig.documents(3).values()] == [1, 1, 1]
    assert provider.calls == {"first": 2, "second": 1, "third": 1}
    wait_for(lambda: pages(rig) == 0, "the pages to be deleted")


def test_requests_that_wait_for_a_budget_or_a_job_take_no_slot_and_outlast_a_stop(rig, provider):
    with OpenAIBatches(seconds=None, key=None) as vendor:
        prices = {"m": {"input": 1, "output": 1}}
        rig.configure(
            data_dir="data",
            providers={"default": {"prices": prices}, "night": vendor.settings(gather="100ms")},
            budgets={"tiny": {"cost": 1e-9, "per": "month", "intents": "Dear"}},
        )
        rig.route(concurrency=1)
        rig.intent("Dear")
        rig.intent("Late", provider="night")
        rig.send("dear", intent="Dear")
        rig.send("a", "b", intent="Late")
        rig.send("quick")
        worker = rig.start()
        assert list(rig.documents(1)) == ["quick"]
        wait_for(lambda: len(vendor.submitted()) == 2, "the job")
        assert worker.stop() == 0
        rig.configure(budgets={"tiny": {"cost": 1}})
        vendor.end()
        rig.start()
        assert all(document["success"] for document in rig.documents(4).values())
        assert vendor.submitted() == {"a": 1, "b": 1}
