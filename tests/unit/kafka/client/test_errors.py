import asyncio

import pytest
from aiokafka import errors as codes

from worker.kafka.client import errors as ours
from worker.kafka.client.errors import BrokerError, raise_for, translated, trying_to
from worker.kafka.client.internals import InvalidRecord


def wrapped(cause):
    error = codes.KafkaError("Unexpected error during batch delivery")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "kind", "retriable", "words"),
    [
        (codes.UnknownTopicOrPartitionError(), BrokerError, True, "the topic does not exist"),
        (codes.MessageSizeTooLargeError(), ours.TooLargeError, False, "max.message.bytes"),
        (codes.RecordListTooLargeError(), ours.TooLargeError, False, "max.message.bytes"),
        (TimeoutError(), ours.NoAnswerError, True, "did not answer in time"),
        (codes.RequestTimedOutError(), ours.NoAnswerError, True, "did not answer in time"),
        (ConnectionResetError(), BrokerError, True, "cannot be reached"),
        (codes.KafkaConnectionError(), BrokerError, True, "cannot be reached"),
        (codes.NodeNotReadyError(), BrokerError, True, "cannot be reached"),
        (codes.RebalanceInProgressError(), ours.RebalancingError, False, "InProgressError"),
        (codes.IllegalGenerationError(), ours.NotOwnerError, False, "IllegalGenerationError"),
        (codes.UnknownMemberIdError(), ours.NotOwnerError, False, "UnknownMemberIdError"),
        (codes.ProducerFenced(), ours.FencedError, False, "ProducerFenced"),
        (codes.InvalidProducerEpoch(), ours.FencedError, False, "InvalidProducerEpoch"),
        (InvalidRecord(), ours.InvalidRecordError, False, "InvalidRecord"),
        (codes.NotLeaderForPartitionError(), BrokerError, True, "NotLeaderForPartitionError"),
        (
            wrapped(wrapped(codes.OffsetMetadataTooLargeError())),
            ours.CheckpointTooLargeError,
            False,
            "OffsetMetadataTooLargeError",
        ),
    ],
)
def test_an_error_of_aiokafka_gets_its_kind_and_its_words(error, kind, retriable, words):
    found = translated(error, "write")
    assert (type(found), found.retriable) == (kind, retriable)
    assert found.cause.startswith("cannot write: ")
    assert str(found).endswith(f"{words}.")


@pytest.mark.parametrize(
    ("error", "missing"),
    [
        (codes.ClusterAuthorizationFailedError(), "a Write ACL"),
        (codes.TopicAuthorizationFailedError({"b", "a"}), "an ACL on the topic a, b"),
        (codes.GroupAuthorizationFailedError("g"), "an ACL on the group g"),
        (codes.TransactionalIdAuthorizationFailed(), "an ACL on the transactional id"),
    ],
)
def test_a_missing_permission_is_named(error, missing):
    found = translated(error, "write")
    assert str(found) == f"Permission denied to write: {missing} is missing."
    assert not found.retriable


def test_a_code_other_than_zero_raises():
    raise_for(0)
    with pytest.raises(codes.TopicAuthorizationFailedError, match="orders"):
        raise_for(29, "orders")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (codes.ProducerFenced(), ours.FencedError),
        (AssertionError("Invalid state transition"), BrokerError),
        (ours.NotOwnerError("already in words"), ours.NotOwnerError),
        (KeyError("a bug"), KeyError),
        (None, ours.NoAnswerError),
    ],
)
async def test_only_a_brokers_errors_and_running_out_of_time_are_translated(error, kind):
    answer = asyncio.Future()
    if error:
        answer.set_exception(error)
    with pytest.raises(kind) as raised:
        async with trying_to("write", 0):
            await answer
    assert raised.type is kind
