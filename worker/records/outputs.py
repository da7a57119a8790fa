"""A route's outputs: the schema that each is written in, and its value for a result."""

import time
from typing import Any

from cachetools import LRUCache

from worker.catalog.intent import Intent
from worker.catalog.snapshot import Snapshot, find_if_any
from worker.formats.expressions import Expression
from worker.formats.picking import Picker
from worker.records.output_settings import Layout, OutputSettings
from worker.records.output_types import (
    derive,
    misspellings,
    result_type,
    unknown_in,
    variable_types,
)
from worker.records.reading import Types
from worker.records.routes import RouteSettings
from worker.records.wire.errors import CannotHoldError, RegistryError
from worker.records.wire.formats import Formats, Writer
from worker.records.wire.settings import REGISTERED
from worker.runtime.result import Result
from worker.schema.inference import never_fits
from worker.schema.plain import Json

_LOOK_AGAIN_SECONDS = 30.0  # after a misfit, since its subject may have got a new version


class UnknownTypeError(RegistryError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"The type of `{place}` follows neither from the intent's shape nor from the events' "
            "schema. Check that name, end its expression in `| string` or `| int`, or give the "
            "output a `schema`.",
            "refused",
        )


class MisfitError(Exception):
    """An output cannot hold a result. `plain` quotes nothing; the rest may name a key of it."""

    def __init__(self, plain: str, rest: str = "") -> None:
        super().__init__(f"{plain} {rest}".strip())
        self.plain = plain


class Output:
    def __init__(self, settings: OutputSettings) -> None:
        self.settings = settings
        self.topic = settings.topic
        self.layout = settings.layout()
        self.condition = settings.condition()
        self.is_derived = settings.json_schema is None and settings.format not in (
            "json",
            "protobuf",
        )
        self.last_writer: Writer | None = None

    async def writer(self, formats: Formats, variables: dict[str, Json], register: bool) -> Writer:
        """Raises RegistryError."""
        derived = derive(self.layout, variables)
        writer = await self._choose(formats, derived, register)
        if cause := self._surely_misfits(writer, derived):
            raise RegistryError(cause, "refused")
        self.last_writer = writer
        return writer

    async def _choose(self, formats: Formats, derived: Json, register: bool) -> Writer:
        format, subject, given = (
            self.settings.format,
            self.settings.subject,
            self.settings.json_schema,
        )
        if given is not None or format == "json":
            return await formats.writer(format, subject, given or {}, register=register)
        latest = await formats.latest(format, subject) if format in REGISTERED else self.last_writer
        # A schema that was derived follows the shape and the events. Anybody else's is the law.
        if latest and not latest.is_ours:
            return latest
        if format != "protobuf" and (place := unknown_in(derived)):
            if latest and not self._surely_misfits(latest, derived):
                return latest  # as for an event from before a column was added
            if latest or format != "json_schema":
                raise UnknownTypeError(place)
        return await formats.writer(format, subject, derived, register=register)

    def _surely_misfits(self, writer: Writer, derived: Json) -> str | None:
        """Then every call would be paid for, and end in a failure."""
        if isinstance(self.layout, dict):  # a field that may be null is written all the same
            derived = derived | {"required": list(self.layout)}
        cause = never_fits(derived, writer.type.json_schema, "value")
        is_closed = derived.get("additionalProperties") is False
        lacking = writer.required - derived.get("properties", {}).keys() if is_closed else ()
        if lacking and not cause:
            cause = f"its schema requires the field `{min(lacking)}`, which `value` never has"
        return cause and f"No result would fit: {cause}."


class Outputs:
    """Without `registers`, nothing is written to the registry."""

    def __init__(self, route: RouteSettings, formats: Formats, *, registers: bool = True) -> None:
        self.all = [Output(settings) for settings in route.outputs]
        self.topics = list(dict.fromkeys(output.topic for output in self.all))
        self._route = route
        self._formats = formats
        self._registers = registers
        self._settled: LRUCache[object, tuple[float, list[Writer]]] = LRUCache(256)
        expressions = [one for output in route.outputs for one in output.expressions()]
        self._read_document = any(one.reads(("document",)) for one in expressions)

    def writers(self, intent: Intent, types: Types | None) -> list[Writer] | None:
        """One for each output, once they are settled."""
        settled = self._settled.get((intent.fingerprint, types))
        return settled[1] if settled else None

    async def settle(
        self, intent: Intent, types: Types | None, like: Types | None = None
    ) -> list[Writer]:
        """`like` stands in for the types of a record that has none. Raises RegistryError."""
        variables = variable_types(self._route, result_type(intent), types or like)
        writers = [await self._writer(output, variables) for output in self.all]
        self._settled[intent.fingerprint, types] = time.monotonic(), writers
        return writers

    def misspellings(self, intent: Intent | None, types: Types | None) -> list[str]:
        return misspellings(self._route, variable_types(self._route, result_type(intent), types))

    async def settle_ahead(self, snapshot: Snapshot) -> list[str]:
        """Returns the topics for which that takes a request. Raises RegistryError."""
        intent, later = find_if_any(snapshot, self._route.intent), []
        variables = variable_types(self._route, result_type(intent), None)
        may_learn = not intent or self._route.has_typed_events
        for output in self.all:
            if output.is_derived and may_learn and unknown_in(derive(output.layout, variables)):
                later.append(output.topic)
            else:
                await self._writer(output, variables)
        return later

    async def _writer(self, output: Output, variables: dict[str, Json]) -> Writer:
        try:
            return await output.writer(self._formats, variables, self._registers)
        except RegistryError as error:
            error.cause = f"The output {output.topic} cannot be written. {error.cause}"
            error.args = (error.cause,)
            raise

    def values(self, result: Result[Any], key: Any) -> list[tuple[int, Any]]:
        """For each output whose condition holds, with its place. Raises MisfitError."""
        variables = {"result": result.value, "context": result.context, "key": key}
        picker = Picker(
            variables | {"document": result.to_dict()} if self._read_document else variables
        )
        values = []
        for place, output in enumerate(self.all):
            try:
                if not output.condition or picker.holds(output.condition):
                    values.append((place, _filled(output.layout, picker)))
            except Exception as error:
                cause = f"An expression of the output {output.topic} raised {type(error).__name__}."
                raise MisfitError(cause) from None
        return values

    def written(
        self, values: list[tuple[int, Any]], writers: list[Writer]
    ) -> list[tuple[str, bytes]]:
        """Each with its topic. Raises MisfitError."""
        records = []
        for place, value in values:
            topic = self.all[place].topic
            try:
                records.append((topic, writers[place].write(value)))
            except CannotHoldError as error:
                self._doubt(writers)
                raise MisfitError(
                    f"The output {topic} cannot hold the result.", str(error)
                ) from None
        return records

    def _doubt(self, writers: list[Writer]) -> None:
        for key, (at, settled) in list(self._settled.items()):
            if settled is writers and time.monotonic() - at > _LOOK_AGAIN_SECONDS:
                del self._settled[key]


def _filled(layout: Layout, picker: Picker) -> Any:
    if isinstance(layout, Expression):
        return picker.value_or_null(layout)
    return {name: _filled(inner, picker) for name, inner in layout.items()}
