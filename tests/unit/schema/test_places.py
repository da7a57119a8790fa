from worker.schema.places import Place
from worker.schema.plain import JSON_TYPES

TEXT, NULL = {"type": "string"}, {"type": "null"}
LINE = {"properties": {"sku": TEXT, "note": {"anyOf": [TEXT, NULL]}}, "required": ["sku", "note"]}
ORDER = {
    "properties": {"lines": {"anyOf": [NULL, {"items": {"$ref": "#line"}}]}},
    "$defs": {"Line": LINE | {"$anchor": "line"}},
}


def test_a_place_is_found_through_unions_and_references():
    line = Place.of(ORDER).at(["lines", 0])
    assert (list(line.keys), line.at(["sku"]).types) == (["sku", "note"], {"string"})


def test_a_place_that_is_not_described_takes_any_value():
    assert Place.of(ORDER).at(["gone", 0, "deeper"]).types == JSON_TYPES


def test_a_key_that_may_be_null_is_not_always_there():
    line = Place.of(ORDER).at(["lines", 0])
    assert [line.always_has(key) for key in ("sku", "note", "gone")] == [True, False, False]
