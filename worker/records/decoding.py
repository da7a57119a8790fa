"""A route's values or keys in their format, and whose fault an unknown schema id is."""

from cachetools import TTLCache

from worker.records.wire.errors import RegistryError, SchemaNeededError, UnreadableError
from worker.records.wire.formats import Decoded, Formats
from worker.records.wire.settings import REGISTERED, Format

_MOST_UNKNOWN, _UNKNOWN_SECONDS = 10_000, 60


class NotLoadedError(Exception):
    """A record can be read once its decoder has loaded that schema."""

    def __init__(self, decoder: "Decoder", schema_id: int) -> None:
        self.decoder = decoder
        self.schema_id = schema_id


class Decoder:
    def __init__(self, formats: Formats, format: Format) -> None:
        self._formats = formats
        self._format = format
        self._last_read = b""  # the id of a schema that the registry has known
        # True once the record is held to be at fault.
        self._unknown: TTLCache[int, bool] = TTLCache(_MOST_UNKNOWN, _UNKNOWN_SECONDS)

    def decode(self, payload: bytes) -> Decoded:
        """Raises UnreadableError and NotLoadedError."""
        try:
            decoded = self._formats.read(self._format, payload)
        except SchemaNeededError as needed:
            if self._unknown.get(needed.schema_id):
                cause = (
                    f"The record names the schema id {needed.schema_id}, which the registry lacks."
                )
                raise UnreadableError(cause) from None
            raise NotLoadedError(self, needed.schema_id) from None
        if self._format in REGISTERED:
            self._last_read = payload[1:5]
        return decoded

    async def load(self, schema_id: int, *, may_wait: bool) -> None:
        """Afterwards its records are read or refused. Raises RegistryError.

        A caller that may wait is spared a verdict on an unknown id until it has been asked for
        twice, since a replica may lag, and while the registry knows no other id of the route
        either, since it may be the wrong one or have lost its data.
        """
        try:
            await self._formats.load(schema_id)
        except RegistryError as error:
            if error.kind != "unknown":
                raise
            was_unknown, self._unknown[schema_id] = schema_id in self._unknown, not may_wait
            if may_wait and not (was_unknown and await self._knows_another()):
                raise RegistryError(
                    f"The schema registry knows neither the id {schema_id} nor any other that "
                    "the route has read. Check that producers use the one in schema_registry.url.",
                    "unknown",
                ) from None
            self._unknown[schema_id] = True

    async def _knows_another(self) -> bool:
        return bool(self._last_read) and await self._formats.knows(int.from_bytes(self._last_read))
