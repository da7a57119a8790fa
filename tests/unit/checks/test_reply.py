import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.checks.reasoning import UnreadableReplyError
from worker.checks.reply import read_json

F = "```"
LANE = {"lane": 7}


@pytest.mark.parametrize(
    ("reply", "value", "repairs"),
    [
        (f'{F}json\n{{"lane":7}}\n{F}', LANE, ["fence"]),
        (f'{F}JSON\r\n{{"lane":7}}', LANE, ["fence"]),
        (f'{F}\n{{"lane":7}}\n{F}\nReplace {{gate}} and [x] later.', LANE, ["fence", "prose"]),
        (f'{F}json\n{{"run":"{F}sh\\nls{F}"}}\n{F}', {"run": f"{F}sh\nls{F}"}, ["fence"]),
        ('It\'s a 12" pipe :-} so {"lane":7}, I think', LANE, ["prose"]),
        ('As [1] says: {"lane":7}', LANE, ["prose"]),
        ('{"lane":7} or, again, { "lane": 7 }', LANE, ["prose"]),
        ('<think>{"lane":1}? no</think>\n{"lane":7}', LANE, ["reasoning"]),
        ('maybe {"lane":1}</think>{"lane":7}', LANE, ["reasoning"]),
        ('Well. <thinking>{"lane":</thinking> {"lane":7}', LANE, ["prose"]),
        ('{"a":"<think>b</think>"}', {"a": "<think>b</think>"}, []),
        ('So: {"a":"</think>}"}', {"a": "</think>}"}, ["prose"]),
        ('Rows: [{"a":1},{"a":2}]', [{"a": 1}, {"a": 2}], ["prose"]),
        ('{"a":[1,2,],"b":",]",}', {"a": [1, 2], "b": ",]"}, ["trailing_comma"]),
        ('{"a":"x://y" // why\n /* } */}', {"a": "x://y"}, ["comments"]),
        (r"""{'a':'it\'s 5"'}""", {"a": "it's 5\""}, ["single_quotes"]),
        ("'billing'", "billing", ["single_quotes"]),
        ("12 // boxes", 12, ["comments"]),
        (f"The count is:\n{F}json\n12\n{F}\nAnything else?", 12, ["fence", "prose"]),
        (f"{F}json\nnull\n{F}", None, ["fence"]),
        (f'{{"n":{"9" * 4000}}}', {"n": 10**4000 - 1}, []),
        (r'"\ud83d\ude9a"', "\U0001f69a", []),
    ],
    ids=lambda case: str(case)[:30],
)
def test_what_has_one_reading_is_mended_and_recorded(reply, value, repairs):
    assert read_json(reply, repair=True, wants_object=True) == (value, repairs)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Glad to help!", "no JSON"),
        ("3 or 4", "no JSON"),
        ('<think>perhaps {"lane":7}', "no answer"),
        (f"Hm <think>\n{F}\n3\n{F}", "no JSON"),
        ('{"lane":7} or {"lane":8}', "several different"),
        (f"Either\n{F}\n3\n{F}\nor\n{F}\n4\n{F}", "several different"),
        ('{"to":"Elm","cents":45', "ends before"),
        ('{"inner":{"lane":7},"more":', "ends before"),
        ('[{"lane":7},{"la', "ends before"),
        ('{"lane":7} but {"lane":', "ends before"),
        ('[1, {"lane":7}', "not valid JSON"),
        ('[a, {"lane":7}]', "encloses"),
        ('{"lane":7}, "gate": 2}', "encloses"),
        ("[[1],[2]], 3]", "encloses|no JSON"),
        ('{"a":[1,,2]}', "not valid JSON"),
        ('{"a":[,]}', "not valid JSON"),
        ('{"a":1 2}', "not valid JSON"),
        ('{"p":NaN}', "NaN"),
        ('See {"p":-Infinity}', "Infinity"),
        ('{"p":2e999}', "out of range"),
        ('{"p":2e-999}', "out of range"),
        ('{"a":{"ok":1,"\\u006fk":2}}', "repeated"),
        ("{'ok':1,\"ok\":2,}", "repeated"),
        (r'{"a":"x\udc00"}', "lone surrogate"),
        ("9" * 4001, "4,000 digits"),
        ("[" * 65 + "]" * 65, "limit of 64"),
        ("[" * 100_000, "limit of 64"),
    ],
    ids=lambda case: case[:30],
)
@pytest.mark.parametrize("wants_object", [True, False])
def test_what_would_need_a_guess_is_refused(reply, cause, wants_object):
    with pytest.raises(UnreadableReplyError, match=cause):
        read_json(reply, repair=True, wants_object=wants_object)


@pytest.mark.parametrize("reply", [f"{F}\n1\n{F}", "[1,]", "So: {}", "'a'"])
def test_nothing_is_mended_with_repair_off(reply):
    with pytest.raises(UnreadableReplyError, match="not valid JSON"):
        read_json(reply, repair=False, wants_object=False)


PIECES = [F, "<think>", "</think>", "//", "/*", "*/", *"{}[],:'\"\\ \n1aé", "null"]
TRICKY = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TRICKY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY, inner, max_size=3),
    max_leaves=6,
)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@seeded
@given(VALUES, st.sampled_from([None, 2]), st.booleans())
def test_repair_never_changes_a_valid_reply(value, indent, flag):
    reply = json.dumps(value, indent=indent, ensure_ascii=flag)
    assert read_json(reply, repair=True, wants_object=flag) == (value, [])


@seeded
@given(VALUES, st.sampled_from([f"{F}json\n%s", "Here: %s Bye.", "<think>{</think>%s"]))
def test_wrapping_never_changes_the_value(value, wrapping):
    reply = wrapping % json.dumps({"v": value})
    assert read_json(reply, repair=True, wants_object=True)[0] == {"v": value}


@seeded
@given(VALUES, st.booleans())
def test_no_unfinished_reply_is_ever_accepted(value, wants_object):
    whole = json.dumps({"v": value, "w": {}})
    for length in range(1, len(whole)):
        with pytest.raises(UnreadableReplyError):
            read_json(whole[:length], repair=True, wants_object=wants_object)
