import pytest
from pydantic import BaseModel

from worker.checks.schemas import Schema
from worker.formats import strictjson
from worker.formats.expressions import Expression
from worker.schema.inference import structure, type_of

MONEY = {"type": "number", "format": "decimal", "precision": 10, "scale": 2}
ROW = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "format": "int32"},
        "name": {"type": "string"},
        "nick": {"type": ["string", "null"]},
        "price": MONEY,
        "tags": {"type": "array", "items": {"type": "string"}},
        "owner": {
            "type": ["object", "null"],
            "properties": {"n": {"type": "integer"}},
            "required": ["n"],
        },
        "later": {"type": "boolean"},
    },
    "required": ["id", "name", "nick", "price", "tags", "owner"],
}
ROWS = [
    {"id": 7, "name": "a", "nick": None, "price": 1.5, "tags": [], "owner": None},
    {"id": 0, "name": "", "nick": "b", "price": 2, "tags": ["x"], "owner": {"n": 1}, "later": True},
]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("row.id", {"type": "integer", "format": "int32"}),
        ("row['price']", MONEY),
        ("row.owner.n", ["integer", "null"]),
        ("row.later", ["boolean", "null"]),
        ("row.tags[0]", ["string", "null"]),
        ("row.name[:3]", "string"),
        ("row.nick | upper", ["string", "null"]),
        ("row.nick | default('none')", "string"),
        ("row.nick or row.name", "string"),
        ("row.name ~ row.nick", "string"),
        ("row.tags | length", "integer"),
        ("row.tags | join(',')", "string"),
        ("row.id + 1", "integer"),
        ("row.id / 2", "number"),
        ("-row.price * row.id", "number"),
        ("row.id > 3 and not row.nick", "boolean"),
        ("'x' in row.tags", "boolean"),
        ("'big' if row.id > 3 else 'small'", "string"),
        ("1 if row.id", ["integer", "null"]),
        ("[row.name, 'b']", {"type": "array", "items": {"type": "string"}}),
        ("row.unknown | int", ["integer", "null"]),
        ("row.unknown | int(7)", "integer"),
        ("'#' ~ row.nick", ["string", "null"]),
        ("row.unknown", {}),
        ("row.id if row.id else row.name", {}),
        ("row.name.upper()", {}),
    ],
)
def test_an_expression_has_the_type_of_all_that_it_gives(source, expected):
    kind = type_of(source, {"row": structure(ROW)})
    assert kind == (expected if isinstance(expected, dict) else {"type": expected})
    for row in ROWS:
        outcome = Expression(source, ["row"]).evaluate({"row": strictjson.exact(row)})
        assert Schema(kind).accepts(strictjson.plain(outcome))


class Part(BaseModel):
    name: str
    parent: "Part | None" = None


def test_references_are_followed_and_a_loop_is_cut():
    variables = {"part": structure(Part.model_json_schema())}
    assert type_of("part.name", variables) == {"type": "string"}
    assert type_of("part.parent.parent.name", variables) == {"type": ["string", "null"]}
    assert type_of("part" + ".parent" * 20, variables) == {}


def test_an_enum_that_may_be_missing_allows_null():
    variables = {"result": structure({"properties": {"label": {"enum": ["a"]}}})}
    assert type_of("result.label", variables) == {"type": ["string", "null"], "enum": ["a", None]}
