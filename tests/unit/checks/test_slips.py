import pytest

from tests.unit.runtime.harness import intent, shaped
from worker import DefinitionError, InMemoryCatalog
from worker.checks.slips import slips

ORDER = shaped({"properties": {"total": {}, "lines": {"type": "array"}}})


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *(("requried", "required"), ("enmu", "enum"), ("Type", "type"), ("item", "items")),
        *(("min_length", "minLength"), ("maxLenght", "maxLength"), ("oneof", "oneOf")),
        *(("enumFrom", "enum_from"), ("property", "properties"), ("ref", "$ref")),
        ("aditionalProperties", "additionalProperties"),
    ],
)
def test_a_near_miss_is_named_at_any_depth(key, meant):
    schema = {"$ref": "#/components/A", "components": {"A": {"anyOf": [{"items": {key: "#"}}]}}}
    at = ("components", "A", "anyOf", 0, "items", key)
    assert list(slips(schema)) == [(at, f"unknown keyword. Did you mean '{meant}'?")]


def test_honest_keywords_names_and_data_are_no_slips():
    honest = """x-enum xEnum nullable example discriminator xml externalDocs note notes id name unit
    comment $comment $id _type @type readonly enumNames enumDescriptions markdownDescription
    errorMessage propertyOrder propertyOrdering optional version when cost ref hint meta"""
    data = {"requried": {"enmu": 1}}
    schema = dict.fromkeys([*honest.split(), "const", "default"], data) | {"enum": [data]}
    named = {"enmu": {}, "properties": {}, "Type": {}}
    assert list(slips(schema | {"examples": [data], "properties": named, "$defs": named})) == []


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"shape": shaped({"requried": ["a"]})}, "shape.schema.requried: .* 'required'"),
        ({"input": {"properties": {"a": {"enmu": [1]}}}}, "input.properties.a.enmu: .* 'enum'"),
        ({"shape": shaped({"type": "integer", "min": 1})}, "schema.min: .* 'minimum'"),
        ({"shape": shaped({"format": "datetime"})}, "schema.format: .* 'date-time'"),
        ({"shape": ORDER, "rules": [{"expr": "not result.totl"}]}, "expr: .* 'total'"),
        ({"input": ORDER["schema"], "rules": [{"expr": "input.totl"}]}, "expr: .* 'total'"),
        ({"shape": ORDER, "rules": [{"path": "lines.sku", "min": 1}]}, r"path: .*lines\[\*\]"),
        ({"shape": ORDER, "rules": [{"path": "lines.*.sku", "min": 1}]}, r"path: .*lines\[\*\]"),
        ({"input": {"enum_from": "Tiers"}}, "only in the shape"),
    ],
)
def test_a_slip_is_a_problem_at_load(keys, words):
    with pytest.raises(DefinitionError, match=words):
        InMemoryCatalog([intent(**keys)])
