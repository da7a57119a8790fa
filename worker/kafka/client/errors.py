"""What can go wrong with a broker, as our own exceptions and in words."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import errors as codes

from worker.errors import WorkerError
from worker.kafka.client.internals import InvalidRecord

# aiokafka reports a misuse of its transaction states, after an error, as a failed assertion.
AIOKAFKA_ERRORS = (codes.KafkaError, OSError, AssertionError)


class BrokerError(WorkerError):
    """A broker is away, busy or refusing. `cause` is a clause, and the message its sentence."""

    def __init__(self, cause: str, *, retriable: bool = False) -> None:
        super().__init__(f"{cause[0].upper()}{cause[1:]}.")
        self.cause = cause
        self.retriable = retriable


class NoAnswerError(BrokerError):
    """What was asked may or may not have been done."""


class NotOwnerError(BrokerError):
    """The partitions are not, or no longer, this member's."""


class RebalancingError(NotOwnerError):
    """The broker's own word that a rebalance has begun, and that this member is still in it."""


class FencedError(BrokerError):
    """Another producer has the transactional id, or the transaction has timed out."""


class TooLargeError(BrokerError):
    """A batch is beyond its topic's max.message.bytes, or the broker's limit on a request."""


class RequestTooLargeError(BrokerError):
    """Batches were too large to go together, and from now on will go apart."""


class InvalidRecordError(BrokerError):
    """How a compacted topic refuses a record with no key."""


class CheckpointTooLargeError(BrokerError):
    """A commit's metadata is beyond the broker's offset.metadata.max.bytes."""


class DroppedBatch(codes.KafkaError):  # type: ignore[misc]
    """The broker hangs up on a request with only this batch, and not on a small one."""


class DroppedRequest(codes.KafkaError):  # type: ignore[misc]
    """The same, for a request with several."""


_TOO_LARGE = TooLargeError, "the record is larger than its max.message.bytes"
_NO_ANSWER = NoAnswerError, "the broker did not answer in time"
_UNREACHABLE = BrokerError, "the broker cannot be reached"
# The first that fits. Without words of its own, an error goes by aiokafka's name for it.
_MEANINGS: dict[type[Exception], tuple[type[BrokerError], str | None]] = {
    codes.UnknownTopicOrPartitionError: (BrokerError, "the topic does not exist"),
    codes.MessageSizeTooLargeError: _TOO_LARGE,
    codes.RecordListTooLargeError: _TOO_LARGE,
    DroppedBatch: (TooLargeError, "the record is larger than the broker takes in one request"),
    DroppedRequest: (RequestTooLargeError, "the request is larger than the broker takes"),
    TimeoutError: _NO_ANSWER,
    codes.RequestTimedOutError: _NO_ANSWER,
    OSError: _UNREACHABLE,
    codes.KafkaConnectionError: _UNREACHABLE,
    codes.NodeNotReadyError: _UNREACHABLE,
    codes.RebalanceInProgressError: (RebalancingError, None),
    codes.IllegalGenerationError: (NotOwnerError, None),
    codes.UnknownMemberIdError: (NotOwnerError, None),
    codes.ProducerFenced: (FencedError, None),
    codes.InvalidProducerEpoch: (FencedError, None),
    codes.OffsetMetadataTooLargeError: (CheckpointTooLargeError, None),
    InvalidRecord: (InvalidRecordError, None),
}


def translated(error: BaseException, action: str) -> BrokerError:
    """`action` is what was being done, such as "write to the topic x"."""
    while type(error) is codes.KafkaError and error.__cause__:
        error = error.__cause__
    name = type(error).__name__
    if isinstance(error, codes.ClusterAuthorizationFailedError):
        # What an idempotent producer is told at its start, if it may write to no topic at all.
        return BrokerError(f"permission denied to {action}: a Write ACL is missing")
    if "AuthorizationFailed" in name:
        resource = name.partition("Authorization")[0].lower().replace("lid", "l id")
        named = error.args[0] if error.args else ""
        named = ", ".join(sorted(named)) if isinstance(named, set) else named
        acl = f"an ACL on the {resource} {named}".rstrip()
        return BrokerError(f"permission denied to {action}: {acl} is missing")
    meanings = (meaning for kind, meaning in _MEANINGS.items() if isinstance(error, kind))
    ours, words = next(meanings, (BrokerError, None))
    if words and (address := getattr(error, "broker", None)):
        words = words.replace("the broker", f"the broker at {address}")
    return ours(f"cannot {action}: {words or name}", retriable=getattr(error, "retriable", True))


def raise_for(code: int, *named: object) -> None:
    if code:
        raise codes.for_code(code)(*named)


@asynccontextmanager
async def trying_to(action: str, seconds: float | None = None) -> AsyncIterator[None]:
    """Inside it, whatever aiokafka raises becomes a BrokerError, as does running out of time."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except AIOKAFKA_ERRORS as error:
        raise translated(error, action) from error
