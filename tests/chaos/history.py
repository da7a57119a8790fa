"""What happened in a run, as far as the topics and the provider can tell."""

import io
import struct
from dataclasses import dataclass, field

from worker.kafka.consuming.checkpoint import Checkpoint


@dataclass
class Commit:
    topic: str
    partition: int
    time: int
    checkpoint: Checkpoint


@dataclass
class Spending:
    """Of a run with the journal and a budget."""

    replies: list = field(default_factory=list)  # (time, id) of each that the provider sent
    readings: list = field(default_factory=list)  # (time, billed until then, the ledger after)
    outages: list = field(default_factory=list)  # (from, until) of the store
    # (from, until) when a worker may have dropped its runs: killed, frozen or given new partitions
    upsets: list = field(default_factory=list)


@dataclass
class History:
    exactly_once: bool
    repeats_allowed: int = 0
    sent: dict = field(default_factory=dict)  # when each id was committed, compacted away or not
    inputs: list = field(default_factory=list)  # the records that are still in the input topics
    documents: list = field(default_factory=list)  # under read_committed, with the broker's times
    topic_with_outputs: str = ""  # of the requests whose route has them
    outputs: list = field(default_factory=list)  # as the documents
    commits: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # (time, id) of each call that would be billed
    faults: list = field(default_factory=list)  # (time, name)
    standstills: list = field(default_factory=list)  # (from, until) when no worker could work
    ended: float = 0
    lag: int = 0
    open_transactions: list = field(default_factory=list)
    bad_exits: list = field(default_factory=list)
    spending: Spending | None = None

    def first_documents(self):
        """By origin, as a reader that drops repeats would have them."""
        firsts = {}
        for record in sorted(self.documents, key=lambda r: (r.timestamp, r.offset)):
            origin = record.document["origin"]
            firsts.setdefault((origin["topic"], origin["partition"], origin["offset"]), record)
        return firsts

    def outputs_by_place(self):
        """By origin and the last part of the topic's name, the first one first."""
        found = {}
        for record in sorted(self.outputs, key=lambda r: r.offset):
            origin = tuple(record.document["origin"].values())
            found.setdefault((origin, record.topic.rpartition(".")[2]), []).append(record)
        return found

    def fault_before(self, time):
        return max([(0, "no fault"), *(one for one in self.faults if one[0] <= time)])[1]

    def repeats(self):
        """The time of each call for a request that had been paid for already."""
        seen = set()
        return [time for time, id in self.calls if id in seen or seen.add(id)]


def _number(stream, form):
    return struct.unpack(form, stream.read(struct.calcsize(form)))[0]


def _text(stream, compact=False):
    if not compact:
        return stream.read(_number(stream, ">h")).decode()
    size = shift = 0
    while (byte := _number(stream, "B")) & 0x80:
        size, shift = size | (byte & 0x7F) << shift, shift + 7
    return stream.read((size | byte << shift) - 1).decode()


def commits_of(group, records):
    """Every commit that a group made, from the records of __consumer_offsets."""
    for record in records:
        key, value = io.BytesIO(record.key), io.BytesIO(record.value or b"")
        if record.value and _number(key, ">h") == 1 and _text(key) == group:
            version, offset, _ = struct.unpack(">hqi", value.read(14))
            checkpoint = Checkpoint.decode(offset, _text(value, compact=version >= 4))
            yield Commit(_text(key), _number(key, ">i"), record.timestamp, checkpoint)
