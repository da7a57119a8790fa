import pytest
from msgspec import UNSET

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.errors import WorkerError
from worker.evaluation.cases import read_cases
from worker.evaluation.expectations import warnings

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
        ("jsonl", '[\n{"input": 1}\n]', "name a list of cases *.json."),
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
        ("csv", "input;n\na;1.200", ":2: n: with ';' between cells, 1.200 has two readings"),
        ("tsv", "input\tn\na\t1.234", "write 1234 or 1.2340."),
        ("yaml", "- {input: a, expected: {n: 1,200}}", ":1: a comma cuts 200 off a number"),
        ("csv", "input,expected.n,expected_sku\na,1,x", "Give it as expected.sku"),
        ("csv", "input,expected.n,Expected Sku\na,1,x", "Give it as expected.sku"),
        ("csv", "input,n,SKU (expected)\na,1,x", "Give it as expected.sku"),
        ("csv", "input,expected.n,sku\na,1,\nb,2,x", ":3: 'sku' would not be scored"),
        ("csv", "input,n,gold_sku\na,1,x", "Give it as expected.sku"),
        ("csv", "input,n,skuu\na,1,x", "Give it as expected.sku"),
        ("csv", "input,n,expected_article\na,1,x", "Give it as expected.FIELD"),
        ("csv", "input,expected.skuu\na,x", "no field 'skuu'. Did you mean 'sku'?"),
        ("csv", "input,label\na,x", "'label' would not be scored. Give it as expected,"),
        ("jsonl", '{"input": 1, "groundTruth": 1}', "Give it as expected,"),
        ("jsonl", '{"input": 1, "should_fail": true}', "Give it as fails"),
        ("jsonl", '{"input": 1, "expected": {}, "expected.sku": "x"}', "Give it as expected.sku"),
        ("yaml", "- {input: a, expected: {Sku: x}}", "Did you mean 'sku'?"),
        ("csv", "input\né".encode("cp1252"), ":2: the file is not UTF-8"),
    ],
)
def test_a_slip_is_named_with_its_line(read, ending, content, message):
    with pytest.raises(WorkerError) as raised:
        read(ending, content)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("input,expected\na,1.125", [1.125]),
        ("input;expected\na;1.125\nb;2.5", [1.125, 2.5]),
        ("input;expected\na;0,125\nb;1234,567", [0.125, 1234.567]),
    ],
)
def test_a_number_with_one_reading_is_read(read, content, values):
    assert [case.expected for case in read("csv", content, {"type": "number"})] == values


@pytest.mark.parametrize(
    ("ending", "content"),
    [("csv", "input,expected\na,2.000"), ("yaml", "- input: a\n  expected: 2.000")],
)
def test_an_integer_with_a_point_has_two_readings(read, ending, content):
    with pytest.raises(WorkerError, match=r":2: .*write 2000 or 2\."):
        read(ending, content, {"type": "integer"})


def test_a_column_may_spell_its_field_in_another_style(read):
    schema = {"type": "object", "properties": {"unit_price": {"type": "number"}}}
    assert read("csv", "input,Unit Price\na,2", schema)[0].expected == {"unit_price": 2}


def test_whatever_is_not_scored_is_named(read):
    cases = read("csv", "input,expected.sku,expected.colour,label,source\na,x,red,easy,mail")
    shape = {"kind": "schema", "schema": ORDER}
    intent = Intent.from_code({"name": "A", "instruction": "Do.", "shape": shape}, Scope())
    assert list(warnings(intent, cases)) == [
        "`expected` has keys that the shape of A@1 does not list: colour.",
        "Taken as notes, and neither sent nor scored: label, source.",
    ]
