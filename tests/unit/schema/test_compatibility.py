import pytest

from worker.schema.compatibility import breaks

TEXT, WHOLE, NUMBER, NULL = ({"type": t} for t in ("string", "integer", "number", "null"))
DATE = TEXT | {"format": "date"}


def record(optional=(), **fields):
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required}


def many(items):
    return {"type": "array", "items": items}


def either(*branches):
    return {"anyOf": list(branches)}


def tree(label, name="Node"):
    node = {"$ref": f"#/$defs/{name}"}
    return node | {"$defs": {name: record(label=label, children=many(either(node, NULL)))}}


def pet(kind, **fields):
    return record(kind={"const": kind}, **fields)


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def anchored(schema):
    return record(a={"$ref": "#it"}) | {"$defs": {"x": schema | {"$anchor": "it"}}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (record(a=TEXT, b=TEXT), record(a=TEXT), "b is removed"),
        (record("b", a=TEXT, b=TEXT), record(a=TEXT), "b is removed"),
        (record("b", b=TEXT), record("b", b=False), "b is removed"),
        (record(a=TEXT), record("a", a=TEXT), "a is no longer required"),
        (record(a=TEXT), record(a=WHOLE), "a was string, and is now integer"),
        (record(a=record(b=TEXT)), record(a={}), "a was object, and is now anything"),
        (WHOLE, NUMBER, "the value was integer, and is now number"),
        (TEXT, {"type": ["string", "null"]}, "the value may now be null"),
        (record(a=TEXT), record(a=either(TEXT, NULL)), "a may now be null"),
        (DATE, TEXT, "the value no longer has the format date"),
        ({"enum": ["a"]}, {"enum": ["b", "a"]}, 'the value may now also be "b"'),
        (
            {"enum": [1]},
            {"enum": [1, True]},
            "the value was integer, and is now boolean or integer",
        ),
        ({"const": True}, {"type": "boolean"}, "the value may now also be false"),
        (TEXT | {"enum": ["a"]}, TEXT, 'the value is no longer limited to ["a"]'),
        (record(l=many(record(a=TEXT))), record(l=many(record())), "l[*].a is removed"),
        (many(TEXT), {"type": "array"}, "[*] was string, and is now anything"),
        (
            {"type": "array", "prefixItems": [TEXT, TEXT]},
            {"type": "array", "prefixItems": [TEXT, WHOLE]},
            "[1] was string, and is now integer",
        ),
        (mapping(WHOLE), mapping(TEXT), "* was integer, and is now string"),
        (tree(TEXT), tree(WHOLE, "Renamed"), "label was string, and is now integer"),
        (anchored(TEXT), anchored(WHOLE), "a was string, and is now integer"),
        (either(record(a=TEXT), NULL), either(NULL, record()), "a is removed"),
        ({"allOf": [record(a=TEXT), record(b=TEXT)]}, record(a=TEXT), "b is removed"),
        (either(pet("cat")), either(pet("cat"), pet("dog")), 'kind may now also be "dog"'),
        (
            either(pet("cat", lives=WHOLE), pet("dog", bark=TEXT)),
            either(pet("dog", bark=TEXT), pet("cat")),
            "lives is removed",
        ),
        (
            TEXT,
            {"allOf": [either(TEXT, WHOLE) for _ in range(11)]},
            "the schemas differ, and are too complex to compare",
        ),
    ],
)
def test_a_shape_that_breaks_readers_is_named(old, new, expected):
    assert breaks(old, new) == [expected]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (record(a=TEXT) | {"additionalProperties": False}, record(a=TEXT, b=TEXT)),
        (record("a", a=TEXT), record(a=TEXT | {"description": "New words."})),
        (NUMBER, WHOLE),
        (NUMBER, {"enum": [1, 2.5]}),
        (TEXT, DATE),
        (True, record(a=TEXT)),
        ({"enum": ["a", "b"]}, {"enum": ["b"]}),
        ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        (either({"const": "b"}, {"const": "a"}), {"enum": ["a", "b"]}),
        ({"enum": [True, False]}, {"type": "boolean"}),
        ({"type": ["string", "null"]}, either(NULL, TEXT)),
        (either(TEXT, NULL), TEXT),
        (record(a=TEXT), anchored(TEXT)),
        (record(a=TEXT, b=TEXT), {"allOf": [record(a=TEXT), record(b=TEXT)]}),
        (tree(NUMBER), tree(WHOLE, "Renamed")),
        (record(next={"$ref": "#"}), record(next={"$ref": "#"}, more=TEXT)),
        (either(pet("cat", lives=WHOLE), pet("dog")), pet("dog")),
    ],
)
def test_adding_narrowing_and_rewriting_break_nobody(old, new):
    assert breaks(old, new) == []


def test_a_reference_is_read_under_its_own_id():
    def bundled(schema):
        inner = {"$id": "urn:example:a", "$ref": "#/$defs/it", "$defs": {"it": schema}}
        return record(a=inner) | {"$defs": {"it": NULL}}

    assert breaks(bundled(TEXT), bundled(WHOLE)) == ["a was string, and is now integer"]


def test_a_reference_into_a_meta_schema_is_compared():
    count = {"$ref": "http://json-schema.org/draft-07/schema#/definitions/nonNegativeInteger"}
    assert breaks(count, TEXT) == ["the value was integer, and is now string"]


def test_a_reference_to_nowhere_is_named():
    (found,) = breaks(TEXT, {"$ref": "#/gone"})
    assert found == "the reference /gone cannot be followed, so nothing can be said"
