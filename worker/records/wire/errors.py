"""What can go wrong with a record, a value, a schema or the registry."""

from typing import Literal

from worker.errors import WorkerError


class UnreadableError(ValueError):
    """A sentence for a failure document. It never quotes the record's data."""


class CannotHoldError(ValueError):
    """A sentence that names the field and what the schema wants there, but never the value."""


class SchemaNeededError(Exception):
    """The record can be read once its schema is loaded."""

    def __init__(self, schema_id: int) -> None:
        super().__init__(schema_id)
        self.schema_id = schema_id


class RegistryError(WorkerError):
    """`away`: no usable answer. `unknown`: no such id. `refused`: a schema that will not do."""

    def __init__(self, cause: str, kind: Literal["away", "unknown", "refused"]) -> None:
        super().__init__(cause)
        self.cause = cause
        self.kind = kind


class UnusableSchemaError(ValueError):
    """A clause that says why. It does not leave this package."""


class MisfitError(Exception):
    """A CannotHoldError on its way up, which gathers its path. It does not leave this package."""

    def __init__(self, complaint: str, *path: str | int) -> None:
        self.complaint = complaint
        self.path = path

    def under(self, step: str | int) -> "MisfitError":
        self.path = (step, *self.path)
        return self

    def in_words(self) -> CannotHoldError:
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.path)
        subject = f"The field `{place.removeprefix('.')}`" if place else "The value"
        return CannotHoldError(f"{subject} {self.complaint}.")


def must_be(wanted: str) -> MisfitError:
    return MisfitError(f"must be {wanted}")


def unknown_field(name: object) -> MisfitError:
    """A key that does not look like a field's name may be somebody's data."""
    is_name = isinstance(name, str) and name.isidentifier() and len(name) <= 64
    return MisfitError("is not in the schema", str(name) if is_name else "*")
