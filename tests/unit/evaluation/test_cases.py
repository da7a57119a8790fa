import pytest
from msgspec import UNSET

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.errors import WorkerError
from worker.evaluation.cases import read_cases

TYPES = {"sku": "string", "n": ["number", "null"], "rush": "boolean", "tags": "array"}
ORDER = {
    "$ref": "#/$defs/order",
    "$defs": {
        "order": {"type": "object", "properties": {k: {"type": t} for k, t in TYPES.items()}}
    },
}


@pytest.fixture
def read(tmp_path):
    def call(ending, content, schema=ORDER, **keys):
        path = tmp_path / f"c.{ending}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        shape = {"kind": "schema", "schema": schema}
        definition = {"name": "A", "instruction": "Do.", "shape": shape, **keys}
        return read_cases(path, Intent.from_code(definition, Scope()))

    return call


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        (
            "jsonl",
            '\ufeff{"input": "a, é", "expected": {"sku": "007", "n": 1.5}, "note": 1}\r\n\r\n'
            '{"input": "12", "expected": null}\r\n{"input": "c", "fails": true}',
        ),
        (
            "yaml",
            "- {input: 'a, é', expected: {sku: 007, n: 1.5}}\n"
            "- input: '12'\n- {input: c, fails: yes}",
        ),
        (
            "json",
            '{"cases": [{"input": "a, é", "expected": {"sku": "007", "n": 1.5}}, {"input": "12"},'
            '{"input": "c", "fails": true}]}',
        ),
        ("csv", 'input,sku,n,fails\n"a, é",007,1.5\n12\nc,,,true'),
        ("csv", 'input,expected,fails\n"a, é","{""sku"": ""007"", ""n"": 1.5}"\n12,,\nc,,TRUE\n'),
        (
            "CSV",
            "\ufeffMy cases\r\nInput;Expected.SKU;expected.n;Fails;\r\n"
            "a, é;007;1,5\r\n;;\r\n12\r\nc;;;yes",
        ),
    ],
)
def test_every_format_gives_the_same_cases(read, ending, content):
    assert [(c.request.input, c.expected, c.fails) for c in read(ending, content)] == [
        ("a, é", {"sku": "007", "n": 1.5}, False),
        ("12", UNSET, False),
        ("c", UNSET, True),
    ]


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("string", "007", "007"),
        ("string", "true", "true"),
        ("string", "null", "null"),
        (["string", "null"], "null", None),
        ("integer", "3", 3),
        ("boolean", "FALSE", False),
        ("array", "[1]", [1]),
    ],
)
def test_the_shape_types_a_cell(read, kind, cell, value):
    (case,) = read("csv", f"input,expected\na,{cell}", {"type": kind})
    assert (case.expected, type(case.expected)) == (value, type(value))


def test_the_input_schema_types_input_columns(read):
    (case,) = read("tsv", "id\tinput.sku\tinput.n\tinput.other\n01\t1\t2\t3", input=ORDER)
    assert (case.request.id, case.request.input) == ("01", {"sku": "1", "n": 2, "other": "3"})


@pytest.mark.parametrize(
    ("ending", "content", "message"),
    [
        ("jsonl", " \n", ": the file holds no cases."),
        ("csv", "input,expected\n", ": the file holds no cases."),
        ("xlsx", "", "a file of cases ends in one of .jsonl"),
        ("jsonl", '{"input": 1}\n{oops', ":2: not valid JSON"),
        ("jsonl", "{}".encode("utf-16"), ":1: the file is UTF-16"),
        ("jsonl", "[]", ":1: a case is an object"),
        ("jsonl", '{"expected": 1}', ":1: this case has no `input`."),
        ("jsonl", '{"input": 1, "expeted": 1}', "Did you mean 'expected'?"),
        ("jsonl", '{"input": 1, "fails": "abstain"}', "Did you mean 'abstained'?"),
        ("jsonl", '{"input": 1, "fails": true, "expected": 1}', "not both"),
        ("yaml", "input: a", ":1: expected a list of cases"),
        ("yaml", "- input: a\n  input: b", ":2: the key 'input' is repeated"),
        ("csv", "text,expected\na,b", ":1: no header row has the column 'input'."),
        ("csv", "input\na, b", ":2: this row is longer than the header"),
        ("csv", "input,expeted.n\na,1", "Did you mean 'expected'?"),
        ("csv", "input,expected,expected.n\na", ":1: the columns 'expected' and 'expected.n'"),
        ("csv", 'input,expected.n\na,"1,200"', ':2: expected.n: "1,200" is not of type'),
        ("csv", "input;n\na;1.200\nb;1,5", ":2: n: beside decimal commas, 1.200 has two"),
        ("csv", "input\né".encode("cp1252"), ":2: the file is not UTF-8"),
    ],
)
def test_a_slip_is_named_with_its_line(read, ending, content, message):
    with pytest.raises(WorkerError) as raised:
        read(ending, content)
    assert message in str(raised.value)
