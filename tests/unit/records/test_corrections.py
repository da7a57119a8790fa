import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker import DefinitionError, InMemoryCatalog
from worker.evaluation.cases import answered_origins, read_cases
from worker.formats.spreadsheets import to_cell
from worker.records.corrections import Row, as_json_lines, as_table
from worker.runtime.result import Origin

TEXT = InMemoryCatalog([{"name": "T", "instruction": "Do."}]).snapshot.find("T")
RISKY = [
    "=1+1",
    "+44 20",
    "-x",
    "@A1",
    "\t=1",
    "\N{FULLWIDTH EQUALS SIGN}1",
    "007",
    "1e5",
    "3/4",
    "Mar 1",
    "12:30 pm",
    "TRUE",
    "'x",
    '{"a": 1}',
]


def filled(rows, path, answer):
    """As a person would, in a spreadsheet that saves with semicolons."""
    header, *lines = csv.reader(
        io.StringIO(b"".join(as_table(rows, ",")).decode("utf-8-sig"), newline="")
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [header, *([*line[:-1], answer(line)] for line in lines)]
        )
    return path


@pytest.mark.parametrize("text", RISKY)
def test_what_a_spreadsheet_would_run_or_convert_is_marked(text):
    assert to_cell(text) == f"'{text}"


@pytest.mark.parametrize(
    "text", ["r-1", "40 units, please", "Where is it?", "intents.requests-0-5", "März"]
)
def test_ordinary_text_is_not(text):
    assert to_cell(text) == text


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.sampled_from([*RISKY, 5, -1.5, True, [1], {"a": ["=1"]}])
    | st.text(st.characters(codec="utf-8", exclude_characters="\0")).map(str.rstrip)
)
def test_an_input_and_a_copied_draft_come_back_as_they_were(tmp_path_factory, value):
    text = value if isinstance(value, str) else "=draft"
    rows = [Row(value, "007", text, Origin("-odd.topic", 1, 22))]
    path = filled(rows, tmp_path_factory.mktemp("rows") / "a.csv", lambda line: line[3])
    (case,) = read_cases(path, TEXT)
    assert (case.request.input, case.request.id, case.expected) == (value, "007", text)
    assert (case.origin, case.notes) == (rows[0].origin, ())


def test_json_lines_are_cases_too(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(
        b"".join(as_json_lines([Row("x", "1", None, Origin("t", 0, 2))]))
    )
    (case,) = read_cases(path, TEXT)
    assert (case.origin, case.is_scored, case.notes) == (Origin("t", 0, 2), False, ())


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["x,t-0-1,,"], "no row has `expected`"),
        (["x,,,yes"], "a.csv:2: this row has no `origin`"),
        (["x,t-0-1,,yes", "x,t-0-1,,no"], "a.csv:3: line 2 answers the same failure"),
    ],
)
def test_answers_that_cannot_be_placed_are_refused(tmp_path, rows, cause):
    (path := tmp_path / "a.csv").write_text("\n".join(["input,origin,draft,expected", *rows]))
    with pytest.raises(DefinitionError, match=cause):
        answered_origins(path)


def test_an_answer_needs_no_input(tmp_path):
    (path := tmp_path / "a.csv").write_text("origin,expected\nt-0-1,'=yes\nt-0-2,")
    (case,) = read_cases(path, TEXT, answered_origins(path))
    assert (case.origin, case.expected) == (Origin("t", 0, 1), "=yes")
