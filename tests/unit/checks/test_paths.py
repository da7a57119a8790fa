import pytest

from worker.checks.paths import ValuePath
from worker.schema.places import Place

LINE = {"properties": {"sku": {}}}


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        (LINE, ("skew", ["sku"])),
        ({"type": "object"}, None),
        (LINE | {"additionalProperties": True}, None),
        (LINE | {"required": ["skew"]}, None),
        (LINE | {"patternProperties": {"^s": {}}}, None),
        ({"anyOf": [LINE]}, None),
        ({"$ref": "#/$defs/Line"}, None),
    ],
)
def test_a_key_is_unknown_only_where_a_plain_schema_lists_others(line, unknown):
    order = {"properties": {"lines": {"items": line}}, "$defs": {"Line": LINE}}
    assert ValuePath("lines[*].skew").unknown_key(Place(order)) == unknown
