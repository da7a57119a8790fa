import pytest

from worker.errors import DefinitionError
from worker.formats.datafiles import parse

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (
            "[NO, on, y, 12:30, 2027-03-01, 1_000]",
            ["NO", "on", "y", "12:30", "2027-03-01", "1_000"],
        ),
        ("[True, ~, 010, 0x1F, 1e3, '1', !!str 2]", [True, None, 10, 31, 1000.0, "1", "2"]),
        ("{1: a, null: b, =: c}", {"1": "a", "null": "b", "=": "c"}),
        ("a: &x {k: 1}\nb: {<<: *x, j: 2}", {"a": {"k": 1}, "b": {"k": 1, "j": 2}}),
        ("[&x 1, *x, &x [2], *x]", [1, 1, [2], [2]]),
        ("---\na: 1\n---\n", {"a": 1}),
        ("# nothing", None),
    ],
)
def test_yaml_is_read_as_version_1_2(text, data):
    assert parse(text.encode(), "f.yaml").data == data


def test_json_keeps_what_yaml_would_not():
    file = parse(b'{\n\t"<<": "\\ud83d\\ude9a\\/",\n\t"b": ["1", "", {}, 1.10]\n}', "f.json")
    assert file.data == {"<<": "🚚/", "b": ["1", "", {}, 1.1]}
    assert (file.lines["b", 3], file.spellings["b", 3]) == (3, "1.10")


@pytest.mark.parametrize(
    ("source", "content", "line", "cause"),
    [
        ("f.yaml", b"a:\n\tb: 1", 2, "holds a tab"),
        ("f.yaml", "a:\u00a01\nb: 2".encode(), 2, "no-break space"),
        ("f.yaml", b"a: 1\nb: x: y", 2, "not valid YAML"),
        ("f.yaml", b"a: 1\nb: caf\xe9 x", 2, "save the file as UTF-8"),
        ("f.yaml", b"a: 1\n---\nb: 2", 3, "second document"),
        ("f.yaml", b"a: !!python/name:os.getcwd", 1, "not supported"),
        ("f.yaml", b"a: 1\nb: {{ input }}", 2, "put quotes"),
        ("f.yaml", b"a: &x [*x]", 1, "no finished anchor"),
        ("f.yaml", b"a: 1\nb: 1e999", 2, "out of range"),
        ("f.yaml", b"[" * 9000, 1, "limit of 64"),
        ("f.yaml", BOMB.encode(), 17, "aliases expanded the file passes the limit of 1 MiB"),
        ("f.yaml", b"#" * (2**20 + 1), 1, "limit of 1 MiB"),
        ("f.json", b'{"a": 1\n"b": 2}', 2, "not valid JSON"),
        ("f.json", b'{"a": 1,\n"b": NaN}', 2, "NaN"),
        ("f.json", b'{"a": "\\ud83d"}', 1, "lone surrogate"),
        ("f.json", b"[" * 90_000, 1, "limit of 64"),
    ],
    ids=lambda case: str(case)[:30],
)
def test_an_unreadable_file_gives_line_and_cause(source, content, line, cause):
    with pytest.raises(DefinitionError, match=cause) as caught:
        parse(content, source)
    assert [(p.source, p.line) for p in caught.value.problems] == [(source, line)]
