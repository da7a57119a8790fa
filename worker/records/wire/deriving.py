"""What deriving an Avro schema and a Connect schema from a JSON Schema have in common."""

from worker.records.wire.errors import UnusableSchemaError
from worker.records.wire.kinds import ANY, REQUIRED, Field, Kind, Map, nullable, without_null

Path = tuple[str, ...]  # `*` stands for any item or key


def refusal(at: Path, cause: str) -> UnusableSchemaError:
    place = f"`{'.'.join(at)}`" if at else "the value"
    return UnusableSchemaError(f"{place} {cause}")


def branches_at(kind: Kind, at: Path) -> tuple[list[Kind], bool]:
    """As `without_null`, but raises for a kind that only JSON can hold."""
    others, has_null = without_null(kind)
    if ANY in others:
        raise refusal(at, "has no type: give it one")
    if any(isinstance(one, Map) and one.values is ANY for one in others):
        raise refusal(at, "may hold anything: give it `properties` or `additionalProperties`")
    return others, has_null


def field_kind(field: Field) -> Kind:
    """These formats have no absent field, so null stands for one."""
    return field.kind if field.default is REQUIRED else nullable(field.kind)
