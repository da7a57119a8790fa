"""A Protobuf file from a registry. After its id, each record says which of its messages it is."""

from io import BytesIO
from typing import Any

import fastavro
from google.protobuf import message_factory
from google.protobuf.message import DecodeError

from worker.records.wire.errors import UnreadableError, UnusableSchemaError
from worker.records.wire.fitting import Fitter
from worker.records.wire.kinds import Convert
from worker.records.wire.protobuf.parsing import Parser
from worker.records.wire.protobuf.reading import Reading
from worker.records.wire.typed import HEADER_BYTES, Decoded, Reader, Typed, Writer, header

_FIRST = b"\0"  # short for the indexes [0]
_MOST_INDEXES = 32  # protoc nests no deeper


class ProtobufSchema:
    def __init__(self, file: Any) -> None:
        self._messages = list(file.message_types_by_name.values())
        if not self._messages:
            raise UnusableSchemaError("it has no message")
        self._parser = Parser()
        self._readers: dict[str, tuple[Any, Convert, Typed]] = {}

    def reader(self) -> Reader:
        reading, messages = Reading(), list(self._messages)
        for message in messages:  # now, while a fault can still be the schema's
            messages += [one for one in message.nested_types if not _is_entry(one)]
            record = self._parser.record(message)
            make = message_factory.GetMessageClass(message)
            self._readers[message.full_name] = make, reading.of(record), Typed(record)
        return self._read

    def _read(self, payload: bytes) -> Decoded:
        name, start = self._locate(payload)
        make, read, typed = self._readers[name]
        try:
            message = make.FromString(payload[start:])
        except DecodeError:
            raise UnreadableError(
                f"The record is not a Protobuf `{name}`: it is cut short, nested too deeply, or "
                "was written with another schema."
            ) from None
        if not message.IsInitialized():
            raise UnreadableError(f"The record lacks a field that the Protobuf `{name}` requires.")
        return Decoded(read(message), typed)

    def _locate(self, payload: bytes) -> tuple[str, int]:
        """The message's name, and where its bytes start."""
        if payload.startswith(_FIRST, HEADER_BYTES):
            return self._messages[0].full_name, HEADER_BYTES + 1
        stream = BytesIO(payload)
        stream.seek(HEADER_BYTES)
        message, choices = None, self._messages
        try:
            count = _varint(stream)
            for _ in range(count if count <= _MOST_INDEXES else 0):
                if (index := _varint(stream)) < 0:
                    raise IndexError
                # Some serializers count the entries of maps as messages, and others do not.
                if _is_entry(message := choices[index]):
                    message = [one for one in choices if not _is_entry(one)][index]
                choices = message.nested_types
        except (EOFError, IndexError):
            message = None
        if message is None:
            raise UnreadableError("The record names no message of its Protobuf schema.")
        return message.full_name, stream.tell()

    def writer(self, schema_id: int) -> Writer:
        """For the file's first message, as Confluent's converters take it."""
        record = self._parser.record(self._messages[0])
        start, fit = header(schema_id) + _FIRST, Fitter().of(record)
        return Writer(
            record,
            lambda value: start + fit(value).SerializeToString(deterministic=True),
            is_ours=False,
        )


def _is_entry(message: Any) -> bool:
    return bool(message.GetOptions().map_entry)


def _varint(stream: BytesIO) -> int:
    """The indexes are in zigzag, as Avro's numbers are."""
    number: Any = fastavro.schemaless_reader(stream, "long")
    return int(number)
