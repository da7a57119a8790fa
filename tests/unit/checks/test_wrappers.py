import pytest

from tests.unit.checks.test_shapes import shape

PERSON = {"type": "object", "properties": {"name": {"type": "string"}, "title": {}}}
PEOPLE = {
    "properties": {"rows": {"items": {"anyOf": [{"$ref": "#/$defs/P"}, {"type": "null"}]}}},
    "required": ["rows"],
    "$defs": {"P": PERSON},
}
NAME = {"name": "Kim"}


@pytest.mark.parametrize(
    ("schema", "value", "path"),
    [
        (PERSON, {"properties": NAME}, ""),
        (PERSON, {"ok": True, "data": {"people": [NAME]}}, ""),
        (PERSON, {"result": '{"name": "Kim"}'}, ""),
        (PERSON, {"result": '```json\n{"name": "Kim"}\n```'}, ""),
        (PERSON, {"Name": "Kim"}, ""),
        (PERSON, {"person": {"NAME": "Kim"}}, ""),
        (PERSON, {"name": "extract", "arguments": NAME}, ""),
        (PERSON, PERSON, ""),
        (PERSON | {"required": ["title"]}, PERSON | {"title": "Person"}, ""),
        (PERSON | {"additionalProperties": True}, {"person": NAME}, ""),
        (PEOPLE, {"rows": [NAME, None, {"person": NAME}]}, "/rows/2"),
        ({"additionalProperties": PERSON}, {"a": {"person": NAME}}, "/a"),
    ],
)
def test_listed_keys_only_inside_an_unlisted_one_are_refused(schema, value, path):
    found = shape(kind="schema", schema=schema).check(value)
    assert [(issue.code, issue.path) for issue in found] == [("wrapped", path)]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (PERSON, {}),
        (PERSON, {"_name": "a", "surname": "Lee"}),
        (PERSON, NAME | {"parameters": {"height": 2}}),
        (PERSON, {"note": {"why": "No name."}}),
        (PERSON, NAME | {"employer": {"name": "Acme"}}),
        (PERSON | {"additionalProperties": {"$ref": "#"}}, {"child": NAME}),
        ({"anyOf": [PERSON, {"type": "object"}]}, {"person": NAME}),
        ({"anyOf": [PERSON, {"properties": {"boss": PERSON}}]}, {"boss": NAME}),
    ],
)
def test_other_unlisted_keys_stay_valid(schema, value):
    assert shape(kind="schema", schema=schema).check(value) == []
