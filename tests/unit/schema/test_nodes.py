import pytest
from referencing.exceptions import Unresolvable

from worker.schema.nodes import Node
from worker.schema.plain import JSON_TYPES

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DRAFT = "http://json-schema.org/draft-0{}/schema#".format


@pytest.mark.parametrize(
    ("schema", "types"),
    [
        ({"enum": ["a", None]}, {"string", "null"}),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"type": "object"}}}, {"object"}),
        ({"oneOf": [{"type": "array"}, {"const": 1}]}, {"array", "integer"}),
        ({"allOf": [{"type": ["string", "null"]}, TEXT]}, {"string"}),
        (True, JSON_TYPES),
        (None, JSON_TYPES),
    ],
)
def test_types_follow_references_and_branches(schema, types):
    assert Node(schema).types == types


@pytest.mark.parametrize(
    ("reference", "definitions"),
    [
        ("#/$defs/a~1b", {"a/b": WHOLE}),
        ("#/$defs/a%20b", {"a b": WHOLE}),
        ("#/$defs/a/anyOf/1", {"a": {"anyOf": [TEXT, WHOLE]}}),
        ("#it", {"a": WHOLE | {"$anchor": "it"}}),
        ("urn:example:a", {"a": WHOLE | {"$id": "urn:example:a"}}),
        (DRAFT(7) + "/definitions/nonNegativeInteger", {}),
    ],
)
def test_every_spelling_of_a_reference_is_followed(reference, definitions):
    assert Node({"$ref": reference, "$defs": definitions}).types == {"integer"}


def test_a_pointer_is_relative_to_the_nearest_id():
    inner = {"$id": "urn:example:a", "$ref": "#/$defs/it", "$defs": {"it": WHOLE}}
    assert Node({"allOf": [inner], "$defs": {"it": TEXT}}).types == {"integer"}


@pytest.mark.parametrize(("draft", "name"), [(4, "id"), (7, "$id")])
def test_a_property_is_never_taken_for_an_identifier(draft, name):
    rows = {"items": {"properties": {name: WHOLE}}}
    root = Node({"$schema": DRAFT(draft), "properties": {"rows": rows}})
    assert root.lookup(f"#/properties/rows/items/properties/{name}").contents is WHOLE


@pytest.mark.parametrize("reference", ["#/gone", "#gone", "#/allOf/x", "#/title/0/0/x", "a", 5])
def test_a_reference_to_nowhere_says_nothing_about_a_value(reference):
    node = Node({"$ref": reference, "allOf": [TEXT], "title": "T"})
    assert node.types == JSON_TYPES
    with pytest.raises(Unresolvable):
        node.lookup(reference)


def test_a_reference_never_reads_a_file(tmp_path):
    (tmp_path / "a.json").write_text("{}")
    with pytest.raises(Unresolvable):
        Node({}).lookup((tmp_path / "a.json").as_uri())


def test_a_loop_of_references_ends():
    node = Node({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})
    assert node.types == JSON_TYPES
    assert len(list(node.parts("anyOf", "$ref"))) < 100


def test_parts_come_nearest_first_and_only_by_the_keywords_asked_for():
    schema = {
        "title": "own",
        "allOf": [{"title": "part"}],
        "anyOf": [{"title": "branch"}],
        "$ref": "#/$defs/a",
        "$defs": {"a": {"title": "target"}},
    }
    titles = [part.keywords["title"] for part in Node(schema).parts("$ref", "allOf")]
    assert titles == ["own", "target", "part"]


def test_running_out_of_stack_is_an_ordinary_error():
    root = Node({"$id": "urn:example:a"})

    def descend():
        root.lookup("urn:example:a")
        descend()

    with pytest.raises(RecursionError):
        descend()
