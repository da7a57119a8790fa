import pytest

from worker.catalog.definition import IntentDefinition
from worker.catalog.templates import Prompt

MAIL = {"properties": {"body": {"type": "string"}, "cc": {}, "line1": {}}, "required": ["body"]}
UNREAD = {"id": 1, "text": "Late."}
CLOSED = MAIL | {"additionalProperties": False}
NESTED = {
    "properties": {"mail": {"anyOf": [{"$ref": "#/$defs/mail"}, {"type": "null"}]}},
    "$defs": {"mail": CLOSED},
}


def prompt(source=None, **keys):
    return Prompt(IntentDefinition(**{"name": "A", "instruction": "Do.", "prompt": source} | keys))


@pytest.mark.parametrize(
    ("source", "given", "cause"),
    [
        ("{{ input.body }}", {"text": "Late."}, "'body', which is missing; the input has text"),
        ("{{ input.id }}: {{ input['body'] | trim }}", UNREAD, "'body'"),
        ("{{ input.id ~ input.body[:9].strip() }}", UNREAD, "'body'"),
        ("{{ input.id }} {{ input.mail.body }}", {"id": 1, "mail": {"text": "a"}}, "'body'"),
        ("{{ input.id }} {{ input.n | int }}", UNREAD, "'n'"),
        ("{{ input.id }} {{ input.body | tojson }}", UNREAD, "'body'"),
        ("{{ input.id }} {{ input.n + 1 }}", UNREAD, "'n' is missing"),
        ("{{ input.id }}{% for x in input.rows %}{{ x }}{% endfor %}", UNREAD, "'rows'"),
        ("{% for m in input %}{{ m.body }}{% endfor %}", [{"text": "a"}], "'body'"),
        ("{{ input | map(attribute='body') | join }}", [{"text": "a"}], "'body'"),
        ("{% set b = input.body %}{{ input.id }} {{ b }}", UNREAD, "'body'"),
        ("Mail: {{ input.body }}", "Late.", "'body', which is missing; the input is plain text"),
        ("Mail: {{ input.body }}", {"body": None}, "nothing at input.body$"),
        ("Mail: {{ input.get('body') }}", {"text": "a"}, "nothing at input.body"),
        ("Mail: {{ input.get('body', '') }}", {"text": "a"}, "nothing at input.body"),
        ("Mail: {{ input.body | default('-') }}", {"text": "a"}, "nothing at input.body"),
        ("{% if input.body %}{{ input.body }}{% endif %}", {}, "nothing at input.body"),
        ("{{ '!' if input.vip }}{{ input.body }}", {"vip": False, "body": None}, "input.body"),
        ("Mail: {{ input }}", None, "nothing at input"),
        ("{{ input.strip }}", "Late.", "'strip' is no key here, but a method"),
        ("{{ 'a' ~ input.body.upper }}", {"body": "a"}, "'upper'"),
        ("{{ input.items }}", {"body": "a"}, "'items'"),
        ("Summarize this.", "Late.", "never uses `input`"),
    ],
)
def test_a_prompt_that_loses_the_input_says_where(source, given, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        prompt(source).render(given)


@pytest.mark.parametrize(
    ("optional", "text"),
    [
        ("{% if input.cc %}{{ input.cc }}{% endif %}", ""),
        ("{% if input.n | int > 3 or input.cc | length %}!{% endif %}", ""),
        ("{% if 'x' in (input.cc ~ input.body) %}!{% endif %}", ""),
        ("{% set cc = input.cc %}{{ cc if cc is defined }}", ""),
        ("{{ input.cc | trim | default('-') }}", "-"),
        ("{{ input.to.name or '-' }}", "-"),
        ("{{ input.n | int(0) }}", "0"),
        ("{{ input.get('cc') }}", ""),
        ("{{ input.get('cc', input.body) }}{{ input.get('body', '-') }}", "BB"),
        ("{{ input.get('to', {}).get('name', '-') }}", "-"),
        ("{% for x in input.tags or [] %}{{ x }}{% endfor %}", ""),
        ("{{ input.none }}{{ input.none.name | upper }}", ""),
        ("{{ {'a': 'A'}[input.body] }}", ""),
    ],
)
def test_an_optional_field_may_be_left_out(optional, text):
    assert prompt("{{ input.body }}" + optional).render({"body": "B", "none": None}) == "B" + text


def test_a_key_may_be_missing_when_the_prompt_shows_all_that_the_input_has():
    assert prompt("{{ input.subject }}{{ input.body }}").render({"body": "B", "cc": None}) == "B"


def test_a_key_that_the_schema_lists_is_optional_beside_other_input():
    assert prompt("{{ input.body }}{{ input.cc }}", input=MAIL).render({"body": "B"}) == "B"
    with pytest.raises(ValueError, match=r"nothing at input\.cc"):
        prompt("Cc: {{ input.cc }}", input=MAIL).render({"body": "B"})


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ("See:{{ input }}", ""),
        ("See:{{ input.note }}", ""),
        ("See:{{ input.note }}", {"note": None, "id": 1}),
        ("See:", "scan.pdf"),
    ],
)
def test_attachments_may_be_all_that_is_shown(source, given):
    assert prompt(source).render(given, has_attachments=True) == "See:"


@pytest.mark.parametrize(
    ("keys", "at", "cause"),
    [
        ({"source": "{{ input.text }}", "input": CLOSED}, "prompt", "has no 'text'"),
        ({"source": "{{ input.mail.text }}", "input": NESTED}, "prompt", "input.mail has no"),
        ({"source": "{{ input.bdoy or '' }}", "input": MAIL}, "prompt", "Did you mean 'body'?"),
        ({"source": "{{ input['Body'] }}", "input": MAIL}, "prompt", "Did you mean 'body'?"),
        ({"source": "{{ input.body }}", "input": {"type": "string"}}, "prompt", "no key 'body'"),
        ({"source": "{{ input.body.strip }}", "input": MAIL}, "prompt", "write strip()"),
        ({"source": "Mail: {input}"}, "prompt", "write {{ input }}"),
        ({"instruction": 'Sum up "{{input}}".'}, "instruction", "{{input}} is not filled in"),
        ({"instruction": "```{{ input }}```"}, "instruction", "Move it to `prompt`"),
        ({"system": "{% if input.vip %}Be kind.{% endif %}"}, "system", "input.vip"),
        ({"requirements": ["In {{ input.lang | upper }}."]}, "requirements", "input.lang"),
    ],
)
def test_a_loss_that_the_definition_shows_is_a_mistake(keys, at, cause):
    ((place, message),) = prompt(**keys).mistakes
    assert place[0] == at
    assert cause in message


@pytest.mark.parametrize(
    "keys",
    [
        {"instruction": 'Keep {{ name }}, {{ input_id }} and `{{ input }}`: {"input": {"a": 1}}'},
        {"source": "{{ input.subject }} {{ input.line1 }} {{ input.line2 }}", "input": MAIL},
        {"source": "{{ input.body.strip() }} {{ input.items() }}", "input": CLOSED},
        {"source": "{{ input.x1 }}", "input": CLOSED | {"patternProperties": {"^x": {}}}},
        {"source": "{% set input = input.mail %}{{ input.body }}", "input": NESTED},
        {"source": "{{ input.a }}", "input": {"properties": 3}},
        {"source": "Describe the picture."},
    ],
)
def test_honest_definitions_have_no_mistake(keys):
    assert prompt(**keys).mistakes == []
