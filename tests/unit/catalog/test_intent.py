import pytest

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.checks.registries import ValidatorRegistry
from worker.errors import DefinitionError
from worker.formats.datafiles import parse
from worker.providers.settings import ProviderSettings

HEAD = "name: A\ninstruction: Do it.\n"
OBJECT = "shape: {kind: schema, schema: {type: object, properties: {total: {}}}}\n"
SCOPE = Scope(
    validators=ValidatorRegistry({"KnownSku": print}),
    providers={"default": ProviderSettings(model="m")},
)


def load(text):
    return Intent(parse(text.encode(), "a.intent.yaml"), SCOPE)


def problems(text):
    with pytest.raises(DefinitionError) as caught:
        load(text)
    return caught.value.problems


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("descripton: x", 3, "unknown key. Did you mean 'description'?"),
        ("name: A", 3, "the key 'name' is repeated (see line 1)"),
        ("level: critcal", 3, "Did you mean 'critical'?"),
        ("limits:\n  attempts: 0", 4, "limits.attempts: must be greater than 0"),
        ("limits: {attempts: true}", 3, "must be a number"),
        ("limits:\n  cost: 1", 4, "needs a price for 'm'"),
        ("provider: defualt", 3, "Did you mean 'default'?"),
        ("judge:\n  criteria: x\n  provider: other", 5, "unknown provider 'other'"),
        ("escalate: {from_attempt: 2}", 3, "name a provider or a model"),
        ("validators:\n- knownsku\n- KnownSk", 5, "Did you mean 'KnownSku'?"),
        ("params: {max_tokens: 5}", 3, "limits.output_tokens"),
        ("prompt: '{{ inpt }}'", 3, "Did you mean 'input'?"),
        ("input:\n  type: text", 4, "input.type: unknown type 'text'"),
        ("shape: {kind: python, type: os.system}", 3, "unknown type 'os.system'"),
        ("shape: {kind: primitive, type: integr}", 3, "Did you mean 'integer'?"),
        ("shape: {kind: primitive, type: integer, enum: [1, a]}", 3, "not of type integer"),
        ("shape: {schema: {}}", 3, "'schema' needs kind: schema"),
        ("shape: {kind: schema}", 3, "needs the key 'schema'"),
        ("rules:\n- pattern: (?=a)", 4, "no lookaround"),
        ("rules:\n- id: a", 4, "checks nothing"),
        ("rules:\n- {min: 2, max: 1}", 4, "min is above max"),
        ("rules:\n- {min: 1, severty: warn}", 4, "Did you mean 'severity'?"),
        ("rules:\n- expr: 'value >'", 4, "not valid Jinja"),
        ("rules:\n- {path: a, min: 1}", 4, "has no parts"),
        (OBJECT + "rules:\n- {path: totl, min: 1}", 5, "Did you mean 'total'?"),
        (OBJECT + "rules:\n- {path: 'total[x]', min: 1}", 5, "write a path like"),
        ("shap: {}\nrules: [{path: a, min: 1}]", 3, "Did you mean 'shape'?"),
        (OBJECT + "examples:\n- {input: a, output: b}", 5, "does not fit the shape"),
        ("rules: [{grounded: true}]\nexamples:\n- {input: a, output: b}", 5, "rule 'grounded'"),
        ("input: {type: object}\nexamples:\n- {input: a, output: b}", 5, "the input schema"),
        ("examples:\n- {input: a, abstain: why}", 4, "only with `abstain: true`"),
    ],
)
def test_a_problem_has_file_line_and_cause(text, line, words):
    (problem,) = problems(HEAD + text)
    assert (problem.source, problem.line, problem.name) == ("a.intent.yaml", line, "A")
    assert words in problem.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "the file is empty"),
        ("- name: A", "expected keys with values"),
        ("name: A", "instruction: this key is required"),
        ("name: a b\ninstruction: x", "a name is made of"),
    ],
)
def test_a_file_needs_a_name_and_an_instruction(text, words):
    (problem,) = problems(text)
    assert words in problem.message


def test_problems_of_every_kind_are_listed_together_in_line_order():
    text = "provider: x\nlevl: a\nrules:\n- {min: a}\n- {pattern: (}\nprompt: '{{'\nvalidators: x"
    assert [problem.line for problem in problems(HEAD + text)] == [3, 4, 6, 7, 8, 9]


def test_unquoted_text_stays_as_written():
    definition = load(
        HEAD + "version: 1.10\ntags: {rev: 2.50, live: true}\nparams: {api: 2027-03-01}\nrules:\n"
        "shape: {kind: primitive, type: string, enum: [NO, 007, true]}"
    ).describe()
    assert (definition.version, definition.shape.enum) == ("1.10", ["NO", "007", "true"])
    assert definition.tags == {"rev": "2.50", "live": "true"}
    assert definition.params == {"api": "2027-03-01"}


def test_an_optional_key_left_blank_is_empty():
    definition = load(HEAD + "description:\nsystem:\nexamples:\njudge:").describe()
    assert definition.as_written() == {"name": "A", "instruction": "Do it."}


def test_the_fingerprint_follows_meaning_and_not_layout():
    plain = load(HEAD).fingerprint
    assert load("# note\ninstruction: 'Do it.'\nname: A\nrepair: true").fingerprint == plain
    assert load(HEAD + "repair: false").fingerprint != plain


def test_input_is_checked_and_becomes_the_user_turn():
    intent = load(HEAD + "input: {required: [body]}\nprompt: 'Mail: {{ input.body }}'")
    assert [(i.source, i.code) for i in intent.check_input({})] == [("request", "required")]
    assert intent.user_turn({"body": "{{ 1 }}"}) == "Mail: {{ 1 }}"
    assert load(HEAD).user_turn({"é": None}) == '{"é": null}'
