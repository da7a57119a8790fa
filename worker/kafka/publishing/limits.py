"""What topics take, and making a job's records fit that."""

import time
from operator import attrgetter

from worker.kafka.client.errors import (
    BrokerError,
    InvalidRecordError,
    RequestTooLargeError,
    TooLargeError,
)
from worker.kafka.consuming.partition import Job
from worker.records.documents import Document, OutputRecord, Publication
from worker.records.record import LARGEST_RECORD

_REMEMBER_SECONDS = 60.0  # so that a topic whose limit was raised is used in full again


def _is_value(record: Publication) -> bool:
    return isinstance(record, OutputRecord) and record.value is not None


class TopicLimits:
    """What topics take, learnt from their refusals: asking would need another permission."""

    def __init__(self) -> None:
        self._refused: dict[str, tuple[int, float]] = {}
        self._taken: dict[str, int] = {}  # the largest batch that each is known to take
        self._need_keys: set[str] = set()

    def learn(self, topic: str, batch: list[Publication], error: BrokerError) -> bool:
        """Whether the refusal was for something that the next round will do differently."""
        has_keyless = any(document.key is None for document in batch)
        if isinstance(error, TooLargeError):
            self.refused(topic, sum(document.size for document in batch))
            if len(batch) > 1 or batch[0].shed(self.room(topic)) or _is_value(batch[0]):
                return True
            del self._refused[topic]  # it takes nothing, so someone has to raise its limit
        elif isinstance(error, InvalidRecordError) and has_keyless:
            self._need_keys.add(topic)
            return True
        return isinstance(error, RequestTooLargeError)

    def fit(self, document: Publication) -> int:
        """Returns the room of the topic that it then goes to."""
        while document.size > (room := self.room(document.topic)) and document.shed(room):
            pass
        if document.key is None and document.topic in self._need_keys:
            document.give_key()
        return room

    def fit_outputs(self, job: Job) -> None:
        """A result with an output that is too large becomes a failure, and a failure has none."""
        document = job.documents[0]
        if not isinstance(document, Document):
            return
        for output in filter(_is_value, job.documents):
            if not output.acknowledged and output.size > self.room(output.topic):
                for one in job.documents:
                    if isinstance(one, Document) and one.result.success:
                        one.fail(
                            f"The record for the output {output.topic} needs {output.size:,} "
                            "bytes, more than that topic takes (max.message.bytes)."
                        )
        if not document.acknowledged:
            self.fit(document)
        if not document.result.success:
            job.documents = [one for one in job.documents if not _is_value(one)]

    def riskiest(self, job: Job) -> Publication | None:
        """The largest output that its topic may yet refuse.

        Outside a transaction it goes ahead alone, so that no success is published without it.
        """
        unproven = [
            one
            for one in job.documents
            if not one.acknowledged and _is_value(one) and one.size > self._taken.get(one.topic, 0)
        ]
        return max(unproven, key=attrgetter("size")) if unproven else None

    def taken(self, topic: str, size: int) -> None:
        self._taken[topic] = max(size, self._taken.get(topic, 0))

    def refused(self, topic: str, size: int) -> None:
        self._taken.pop(topic, None)
        self._refused[topic] = min(size, self.room(topic) + 1), time.monotonic()

    def room(self, topic: str) -> int:
        """In bytes: no larger record can fit. A smaller one may yet be refused."""
        if topic in self._refused:
            size, at = self._refused[topic]
            if time.monotonic() - at < _REMEMBER_SECONDS:
                return size - 1
        return LARGEST_RECORD
