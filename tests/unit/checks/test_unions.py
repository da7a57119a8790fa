import pytest

from worker.checks.schemas import Schema


def form(tag, **fields):
    fields = {"kind": tag} | fields if tag else fields
    return {"type": "object", "properties": fields, "required": list(fields)}


COUNT, SIZE = {"type": "integer"}, {"enum": ["s", "m"]}
BOX, PALLET = form({"const": "box"}, size=SIZE), form({"enum": ["pallet"]}, slots=COUNT)
TAGGED = {"oneOf": [BOX, PALLET]}
UNTAGGED = {"anyOf": [form(None, size=SIZE), form(None, slots=COUNT, kilos=COUNT)]}


@pytest.mark.parametrize(
    ("schema", "value", "path", "words"),
    [
        (TAGGED, {"kind": "pallet", "slots": "many"}, "/slots", "integer"),
        (TAGGED, {"kind": "box", "size": "xl", "slots": 1}, "/size", '["s", "m"]'),
        (TAGGED, {"kind": "box", "slots": 1}, "", '"size" is a required'),
        (TAGGED, {"kind": "bag"}, "/kind", '["box", "pallet"]'),
        (TAGGED, {"slots": 1}, "", '"kind" is a required'),
        ({"items": {"anyOf": [TAGGED, {"type": "null"}]}}, [{"kind": "pallet"}], "/0", "slots"),
        (UNTAGGED, {"size": "xl"}, "/size", '["s", "m"]'),
        (UNTAGGED, {"slots": 1, "kilos": "x"}, "/kilos", "integer"),
        ({"anyOf": [COUNT, {"type": "null"}]}, "x", "", '"integer"; or "x" is not of type "null"'),
        ({"oneOf": [COUNT, {"minimum": 0}]}, 1, "", "more than one"),
    ],
)
def test_a_failed_union_says_what_the_branch_that_was_meant_lacks(schema, value, path, words):
    (issue,) = Schema(schema).issues(value, "shape", "The answer")
    assert (issue.path, words in issue.message) == (path, True), issue
