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
        ({"anyOf": [LINE, {"type": "object"}]}, None),
        ({"anyOf": [LINE, {"properties": {"skew": {}}}]}, None),
        ({"allOf": [LINE, {"if": {}, "then": {}}]}, None),
        ({"$ref": "#/$defs/Line"}, ("skew", ["sku"])),
        ({"anyOf": [{"$ref": "#/$defs/Line"}, {"type": "null"}]}, ("skew", ["sku"])),
        ({"allOf": [LINE, {"properties": {"qty": {}}}]}, ("skew", ["sku", "qty"])),
        (LINE | {"oneOf": [{"required": ["sku"]}]}, ("skew", ["sku"])),
    ],
)
def test_a_key_is_unknown_only_where_every_branch_lists_others(line, unknown):
    order = {"properties": {"lines": {"items": line}}, "$defs": {"Line": LINE}}
    assert ValuePath("lines[*].skew").unknown_key(Place(order)) == unknown


@pytest.mark.parametrize("path", ["by_id.a.skew", "pair[1].skew", "next.next.pair[1].skew"])
def test_a_path_is_followed_through_maps_tuples_and_recursion(path):
    fields = {"by_id": {"additionalProperties": LINE}, "pair": {"prefixItems": [{}, LINE]}}
    root = Place({"properties": fields | {"next": {"$ref": "#"}}})
    assert ValuePath(path).unknown_key(root) == ("skew", ["sku"])
