import copy
import datetime
from dataclasses import dataclass
from decimal import Decimal

import pytest

from worker.checks.registries import TypeRegistry
from worker.checks.schemas import Schema, SchemaError
from worker.checks.shapes import Shape, ShapeSpec
from worker.errors import ShapeMismatchError

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
ANCHORED_TEXT = {"$anchor": "a", "type": "string"}


@dataclass
class Parcel:
    kilos: int


def shape(**spec):
    return Shape(ShapeSpec(**spec), TypeRegistry([Parcel]))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.999),
        ({"format": "date"}, "2028-02-29", "2027-02-29"),
        ({"maximum": 2**70}, 2**70, 2**70 + 1),
        ({"type": "integer"}, 10**3000, 1.5),
        ({"type": "number", "maximum": 1}, Decimal("0." + "9" * 30), Decimal(f"1.{1:030}")),
        ({"pattern": r"^(?!x)\p{L}+$"}, "é", "xé"),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"properties": {"a": False}}, {}, {"a": 1}),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]]),
    ],
    ids=lambda case: str(case)[:30],
)
def test_a_schema_judges_exactly(schema, good, bad):
    judged = shape(kind="schema", schema=schema)
    assert judged.check(good) == []
    assert len(judged.check(bad)) == 1


@pytest.mark.parametrize("key", ["7", "007", "", "x"])
def test_an_issue_names_the_key_as_it_was_spelled(key):
    judged = shape(kind="schema", schema={"additionalProperties": {"items": {"minimum": 1}}})
    assert [issue.path for issue in judged.check({"07": [1], key: [0]})] == [f"/{key}/0"]


def test_a_bad_item_is_named_even_below_any_of():
    row = {"properties": {"qty": {"type": "integer"}}}
    rows = {"anyOf": [{"type": "array", "items": row}, {"type": "null"}]}
    found = shape(kind="schema", schema={"properties": {"rows": rows}}).check(
        {"rows": [{"qty": 2}, {"qty": "some"}]}
    )
    assert [(issue.code, issue.path) for issue in found] == [("type", "/rows/1/qty")]


@pytest.mark.parametrize(
    ("schema", "given", "value", "repairs"),
    [
        ({"enum": ["in transit"]}, "In Transit", "in transit", ["enum_case"]),
        ({"enum": ["mb", "MB"]}, "Mb", "Mb", []),
        ({"items": {"type": "integer"}}, ["4", "007", "1,2"], [4, "007", "1,2"], ["quoted_number"]),
        ({"anyOf": [{"type": "number"}, {"type": "null"}]}, "0", 0, ["quoted_number"]),
        ({"type": ["string", "number"]}, "4", "4", []),
        ({"type": "number"}, "1e999", "1e999", []),
        ({"propertyNames": {"enum": ["a"]}}, {"A": 1}, {"A": 1}, []),
        *(
            ({"additionalProperties": {"type": "integer"}}, {key: "1"}, {key: 1}, ["quoted_number"])
            for key in ("0", "007", "+1", "")
        ),
    ],
)
def test_mending_changes_only_what_has_one_reading(schema, given, value, repairs):
    assert Schema(schema).mend(copy.deepcopy(given)) == (value, repairs)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "strng"}, "Did you mean 'string'"),
        ({"type": ["integer", "nul"]}, "Did you mean 'null'"),
        ({"type": ["integer", None]}, "needs quotes"),
        ({"type": 5}, "not a valid schema"),
        ({"properties": {"type": "string"}}, "expected keys with values"),
        ({"required": "a"}, "not of type 'array'"),
        ({"pattern": "("}, "not a valid schema"),
        ({"$ref": "#/$defs/Gone"}, "Gone"),
        ({"$ref": "https://schemas.invalid/a.json"}, "never fetched"),
        ("object", "expected keys with values"),
    ],
)
def test_a_malformed_schema_is_explained(schema, cause):
    with pytest.raises(SchemaError, match=cause):
        Schema(schema)


def test_a_reference_never_reads_a_file(tmp_path):
    (tmp_path / "a.json").write_text("{}")
    with pytest.raises(SchemaError, match="never fetched"):
        Schema({"$ref": (tmp_path / "a.json").as_uri()})


def test_definitions_that_double_at_each_step_load():
    def node(n):
        return {"properties": {key: {"$ref": f"#/$defs/N{(n + 1) % 40}"} for key in "lr"}}

    schema = {"$ref": "#/$defs/N0", "$defs": {f"N{n}": node(n) for n in range(40)}}
    assert shape(kind="schema", schema=schema).check({"l": {"r": {}}}) == []


@pytest.mark.parametrize(
    ("spec", "as_type", "value", "typed"),
    [
        ({}, str, "a", "a"),
        ({"kind": "primitive", "type": "integer"}, float, 2, 2.0),
        ({"kind": "Primitive", "type": "Date"}, datetime.date, "2027-01-05", (2027, 1, 5)),
        ({"kind": "python", "type": "parcel"}, Parcel, {"kilos": 2}, Parcel(2)),
        ({"kind": "schema", "schema": {"type": "array"}}, list[int], [1], [1]),
    ],
)
def test_a_value_becomes_the_type_asked_for(spec, as_type, value, typed):
    expected = datetime.date(*typed) if isinstance(typed, tuple) else typed
    assert shape(**spec).converter_for(as_type, "I").convert(value) == (expected, [])


@pytest.mark.parametrize(
    ("spec", "as_type", "words"),
    [
        ({}, int, "'text', which cannot give int"),
        ({"kind": "primitive", "type": "number"}, int, "'primitive number'"),
        ({"kind": "schema", "schema": {"properties": {"a": {}}}}, Parcel, "has no kilos"),
        (
            {"kind": "schema", "schema": {"$ref": "#a", "$defs": {"a": ANCHORED_TEXT}}},
            int,
            "of type string",
        ),
    ],
)
def test_a_type_that_cannot_fit_is_a_mismatch(spec, as_type, words):
    with pytest.raises(ShapeMismatchError, match=words):
        shape(**spec).converter_for(as_type, "I")
