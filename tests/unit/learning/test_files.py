import io
import json
import zipfile

import pytest

from tests.harness.learning import TEAM, tickets
from tests.harness.waiting import wait_for
from worker import DefinitionError, InMemoryCatalog

CASES = list(tickets(200))
SPECIALIST, CONFIDENCE = {"specialist": {"max_error": "10%"}}, {"confidence": {"max_error": "10%"}}
CURE = "Run `intent-worker learn T@1`."


def rewritten(content, **changes):
    source, target = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(target, "w") as archive:
        for name in source.namelist():
            member = source.read(name)
            archive.writestr(
                name, json.dumps(json.loads(member) | changes) if name == "learned.json" else member
            )
    return target.getvalue()


def test_a_missing_file_is_a_problem_that_names_the_command(school):
    school.edit(learn={"nearest": 2})
    assert school.problems() == [f"learn: t.learned is missing. {CURE}"]


@pytest.mark.parametrize(
    ("learn", "edit", "cause"),
    [
        ({"nearest": 2}, {"instruction": "Other.", "learn": {"nearest": 5}}, None),
        ({"nearest": 2}, {"shape": TEAM | {"enum": [*TEAM["enum"], "legal"]}}, "`shape`"),
        ({"nearest": 2}, {"learn": SPECIALIST}, "without `specialist`"),
        (SPECIALIST, {"model": "large", "description": "New.", "version": 2, "paused": True}, None),
        (SPECIALIST, {"learn": {"specialist": {"max_error": 0.1, "audit": "100%"}}}, None),
        (SPECIALIST, {"learn": {"specialist": {"max_error": "5%"}}}, "`max_error`"),
        (SPECIALIST, {"requirements": ["Refunds go to shipping."]}, "`requirements`"),
        (SPECIALIST, {"name": "U"}, "learned for T"),
        (CONFIDENCE, {"tags": {"a": "b"}, "limits": {"timeout": 9}}, None),
        (CONFIDENCE, {"model": "large"}, "`model`"),
        (CONFIDENCE, {"limits": {"output_tokens": 9}}, "`limits`"),
        (CONFIDENCE, {"params": {"temperature": 1}}, "`params`"),
        (CONFIDENCE | {"nearest": 2}, {"learn": CONFIDENCE | {"nearest": 3}}, "`nearest`"),
    ],
)
async def test_an_edit_outdates_only_what_rests_on_it(school, learn, edit, cause):
    await school.learn(CASES, **learn)
    school.edit(**edit)
    problems = school.problems()
    assert [cause in problem and "intent-worker learn" in problem for problem in problems] == [
        True
    ] * bool(cause)


async def test_so_does_another_model_in_the_configuration(school):
    await school.learn(CASES, nearest=2, **CONFIDENCE)
    school.settings["providers"]["default"]["model"] = "new"
    assert "a change to `model`" in school.problems()[0]
    school.settings["embeddings"]["model"] = "new"
    assert "learned with the provider's model e" in school.problems()[0]


async def test_the_file_is_the_same_each_time_and_joins_the_fingerprint(school):
    def fingerprint():
        return school.runtime().catalog.snapshot.find("T").fingerprint

    await school.learn(CASES, nearest=2, **SPECIALIST)
    content, first = school.file.read_bytes(), fingerprint()
    await school.learn(CASES[::-1], nearest=2, specialist={"max_error": "10%", "audit": "5%"})
    assert (school.file.read_bytes(), fingerprint()) == (content, first)
    await school.learn(CASES[1:])
    assert fingerprint() != first


async def test_only_nearest_keeps_the_texts_of_cases(school):
    await school.learn(CASES, **SPECIALIST)
    archive = zipfile.ZipFile(school.file)
    assert not any(CASES[0]["input"].encode() in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[: len(content) // 2], "is damaged"),
        (lambda content: content[:999] + bytes([content[999] ^ 1]) + content[1000:], "is damaged"),
        (lambda content: b"", "is damaged"),
        (lambda content: rewritten(content, probe=[1.0]), "is damaged"),
        (lambda content: rewritten(content, specialist=None), "is damaged"),
        (lambda content: rewritten(content, format=2), "from a newer worker"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
async def test_with_a_bad_file_the_last_good_one_stays_in_service(school, spoil, cause):
    await school.learn(CASES, **SPECIALIST)
    async with school.runtime() as runtime:
        school.file.write_bytes(spoil(school.file.read_bytes()))
        (problem,) = runtime.catalog.reload().problems
        assert cause in problem.message
        assert (await runtime.run("T", CASES[0]["input"])).answered_by == "specialist"


async def test_a_folder_of_its_own_is_written_to_and_watched(school, tmp_path):
    (folder := tmp_path / "learned").mkdir()
    school.settings["catalog"] |= {"learned": str(folder), "debounce": 0.01}
    await school.learn(CASES, nearest=2)
    assert (school.file.exists(), (folder / "t.learned").exists()) == (False, True)
    async with school.runtime() as runtime:
        (folder / "t.learned").unlink()
        wait_for(lambda: runtime.catalog.problems, "the reload")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"learn": {}}, "give nearest, specialist or confidence"),
        ({"learn": {"nearest": True}}, "integer"),
        ({"learn": {"specialist": {"max_error": 5}}}, "with its sign"),
        ({"learn": {"specialist": {"max_error": 0.5}}}, "with its sign"),
        ({"learn": {"confidence": {"max_error": "0%"}}}, "above 0%"),
        ({"learn": {"confidence": {"max_error": "9%", "samples": 7}}}, "allows only 6"),
        (
            {
                "learn": {"confidence": {"max_error": "9%", "samples": 4}},
                "escalate": {"model": "x"},
            },
            "need 8 calls",
        ),
        ({"learn": SPECIALIST, "shape": {"kind": "text"}}, "an enum, a boolean"),
        (
            {
                "learn": SPECIALIST,
                "shape": {
                    "kind": "schema",
                    "schema": {"anyOf": [{"const": 1}, {"type": "string"}]},
                },
            },
            "an enum",
        ),
    ],
)
def test_what_cannot_be_learned_is_a_problem(school, keys, cause):
    school.edit(**keys)
    (problem,) = school.problems()
    assert cause in problem


def test_a_definition_in_code_cannot_learn():
    with pytest.raises(DefinitionError, match="only an intent file"):
        InMemoryCatalog([{"name": "T", "instruction": "Do.", "learn": {"nearest": 2}}])
