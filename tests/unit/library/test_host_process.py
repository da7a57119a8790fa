"""What belongs to the program that the worker is a part of."""

import asyncio
import gc
import os
import sys
from unittest.mock import MagicMock

import pytest

from tests.unit.runtime.harness import intent
from worker import Runtime, WorkerError
from worker.kafka.redrive.resending import Resender
from worker.providers import local
from worker.testing import ScriptedProvider


def process_state():
    handler = asyncio.get_running_loop().get_exception_handler()
    return dict(os.environ), handler, gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()


async def test_a_runtime_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})  # a command may have set its variables by now
    monkeypatch.setattr(local, "find_spec", lambda name: True)
    monkeypatch.setitem(sys.modules, "mistralrs", library := MagicMock())
    for number in range(200):
        (tmp_path / f"{number}.intent.yaml").write_text(f"name: A{number}\ninstruction: Say.")
    settings = {
        "catalog": {"path": tmp_path},
        "providers": {"near": {"kind": "local", "model": str(tmp_path)}},
    }
    before = process_state()
    async with Runtime(settings, providers={"default": ScriptedProvider("x")}) as runtime:
        await runtime.run(intent(), "x")
        assert library.Runner.called
        assert process_state() == before


async def test_a_redrive_leaves_the_process_as_it_was(dead_address):
    settings, before = {"kafka": {"bootstrap_servers": dead_address}}, process_state()
    async with Runtime(settings, providers={"default": ScriptedProvider()}).kafka() as cluster:
        resender = Resender(cluster.producer("redrive"), "in", 1000, print)
        with pytest.raises(WorkerError):
            await resender.open()
        await resender.close()
    assert process_state() == before
