import pytest

from worker.checks.schemas import Schema
from worker.schema.loosening import loosened

EMAIL = {"type": "string", "format": "email"}


def loose(document, times=False, numbers=False):
    return loosened(document, lambda values: "@" in str(values), times=times, numbers=numbers)


@pytest.mark.parametrize(
    ("document", "value"),
    [
        ({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": EMAIL}}, ["[A_1]"]),
        ({"properties": {"pattern": {"pattern": "^x", "minLength": 9}}}, {"pattern": "[A_1]"}),
        ({"enum": ["a@x.org", None]}, "[A_1]"),
        ({"const": "a@x.org"}, "[A_1]"),
        ({"oneOf": [EMAIL, {"type": "string", "maxLength": 2}]}, "[A_1]"),
        ({"propertyNames": EMAIL}, {"[A_1]": 1}),
        ({"patternProperties": {"@": {}}, "additionalProperties": False}, {"[A_1]": 1}),
        (EMAIL | {"not": {"pattern": "^x"}}, "[A_1]"),
        ({"type": "string", "format": "date"}, "[A_1]"),
        ({"type": ["integer", "null"], "minimum": 5}, "[A_1]"),
    ],
)
def test_a_placeholder_fits_the_copy_alone(document, value):
    assert Schema(loose(document, times=True, numbers=True)).accepts(value)
    assert not Schema(document).accepts(value)


@pytest.mark.parametrize(
    "document",
    [
        {"type": "string", "format": "date"},
        {"type": "integer", "maximum": 5},
        {"enum": ["a", "b"]},
        {"oneOf": [{"type": "string"}, {"type": "null"}]},
        {"properties": {"format": {"const": {"pattern": "x"}}}, "minItems": 1},
    ],
)
def test_what_no_hidden_value_could_fill_stays(document):
    assert loose(document) == document


def test_the_model_is_still_told_the_choices_and_how_to_write_a_date():
    assert '["a@x.org"]' in loose({"enum": ["a@x.org"]})["description"]
    assert "ISO 8601" in loose({"format": "date"}, times=True)["description"]
