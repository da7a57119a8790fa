"""A function for each schema that checks a value and gives the form that its codec takes."""

from collections.abc import Callable
from typing import Any

from worker.records.wire.errors import MisfitError, must_be, unknown_field
from worker.records.wire.kinds import (
    NULL,
    OMITTED,
    REQUIRED,
    Array,
    Convert,
    Kind,
    Leaf,
    Map,
    Record,
    Union,
    without_null,
)
from worker.records.wire.scalars import TEXT


class Fitter:
    """With `tag`, a union's value comes as a pair of its branch's tag and itself."""

    def __init__(self, tag: Callable[[Kind], str] | None = None) -> None:
        self._tag = tag
        self._records: dict[Record, Convert] = {}

    def of(self, kind: Kind) -> Convert:
        """The function raises MisfitError."""
        if isinstance(kind, Leaf):
            return kind.write
        if isinstance(kind, Record):
            return self._records.get(kind) or self._record(kind)
        if isinstance(kind, Array):
            return _array(self.of(kind.items))
        if isinstance(kind, Map):
            return _map((kind.keys or TEXT).write, self.of(kind.values))
        return self._union(kind)

    def _record(self, record: Record) -> Convert:
        steps: list[tuple[str, Convert, Any]] = []
        names, build = frozenset(record.fields), record.build

        def fit(value: Any) -> Any:
            if not isinstance(value, dict):
                raise must_be("an object")
            if not names.issuperset(value):
                raise unknown_field(next(name for name in value if name not in names))
            fitted = {}
            try:
                for name, fit_field, default in steps:
                    if name in value:
                        fitted[name] = fit_field(value[name])
                    elif default is REQUIRED:
                        raise MisfitError("is missing, and the schema has no default for it")
                    elif default is not OMITTED:
                        fitted[name] = default
            except MisfitError as misfit:
                if name in value and value[name] is None:
                    raise MisfitError("is null, which the schema does not allow", name) from None
                raise misfit.under(name) from None
            return build(fitted) if build else fitted

        self._records[record] = fit  # before its fields, which may lead back to it
        steps += [(name, self.of(one.kind), one.default) for name, one in record.fields.items()]
        return fit

    def _union(self, union: Union) -> Convert:
        others, has_null = without_null(union)
        null = (self._tag(NULL), None) if self._tag else None
        # Many a word is also base64, so bytes come last.
        others.sort(key=lambda one: isinstance(one, Leaf) and "contentEncoding" in one.schema)
        branches = [(self._tag and self._tag(one), self.of(one)) for one in others]

        def fit(value: Any) -> Any:
            if value is None and has_null:
                return null
            misfits = []
            for tag, fit_branch in branches:
                try:
                    return (tag, fit_branch(value)) if tag else fit_branch(value)
                except MisfitError as misfit:
                    misfits.append(misfit)
            raise _likeliest(misfits)

        return fit


def _likeliest(misfits: list[MisfitError]) -> MisfitError:
    """The branch that the value got furthest into is the one that was meant."""
    if inside := [one for one in misfits if one.path]:
        return max(inside, key=lambda one: len(one.path))
    wanted = dict.fromkeys(one.complaint.removeprefix("must be ") for one in misfits)
    return must_be(", or ".join(wanted) or "null")


def _array(fit_item: Convert) -> Convert:
    def fit(value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise must_be("a list")
        fitted: list[Any] = []
        try:
            for item in value:
                fitted.append(fit_item(item))
        except MisfitError as misfit:
            raise misfit.under(len(fitted)) from None
        return fitted

    return fit


def _map(fit_key: Convert, fit_value: Convert) -> Convert:
    def fit(value: Any) -> dict[Any, Any]:
        if not isinstance(value, dict):
            raise must_be("an object")
        try:
            return {fit_key(key): fit_value(member) for key, member in value.items()}
        except MisfitError as misfit:
            raise misfit.under("*") from None  # a map's keys are data

    return fit
