"""All that these tests need of the worker and cannot reach by a public name."""

from worker.kafka.consuming.checkpoint import Checkpoint


def read_checkpoint(offset, metadata):
    checkpoint = Checkpoint.decode(offset, metadata)
    return {"frontier": checkpoint.frontier, "unfinished": list(checkpoint.unfinished)}


def settings_of(runtime):
    return runtime.settings.model_dump(mode="json")
