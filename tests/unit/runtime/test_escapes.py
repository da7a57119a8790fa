import pytest

from tests.unit.runtime.harness import codes, run, shaped

TEXT = shaped({"type": "object", "properties": {"t": {"type": "string"}}, "required": ["t"]})


@pytest.mark.parametrize(
    "text",
    [
        *(r"\frac{a}{b}", r"\beta", r"2 \times 3", r"\rho", r"\nabla f", r"a \neq b", r"$\nu$"),
        *(r"x \to y", r"5\text{ kg}", r"\alpha", r"\underline{a}", r"\d+", r"\bword\b"),
        *(r"C:\temp\new.txt", r"Open D:\notes", r"C:\Users\kim", r".\tools", r"src\table.py"),
    ],
)
async def test_a_single_backslash_is_asked_again(text):
    steps = [f'{{"t": "{text}"}}', {"t": text}]
    result, calls = await run(steps, request={"input": r"See src\table.py"}, shape=TEXT)
    assert (result.value, codes(result)) == ({"t": text}, [("reply", "invalid_json")])
    assert "each backslash as two" in calls[1].turns[-1].text


@pytest.mark.parametrize(
    "text",
    [
        *("one\ntwo\tthree\r\nfour", "Fruit:\ne.g. pears", "Q:\nwhy\nA:\tso", "Option C:\nnone"),
        *("$5\nu said $6", "name\text\nkim\t12", "C:\\temp\nnext", "page\fbreak"),
    ],
)
async def test_an_honest_escape_is_kept(text):
    result, _ = await run([{"t": text}], request={"input": "page\fbreak"}, shape=TEXT)
    assert (result.value, codes(result)) == ({"t": text}, [])


@pytest.mark.parametrize("reply", [r'{"t": "\u000crac"}', r'<think>\beta</think>{"t":"\u000crac"}'])
async def test_a_control_character_can_always_be_spelt_out(reply):
    result, _ = await run([reply], shape=TEXT)
    assert result.value == {"t": "\frac"}


@pytest.mark.parametrize("reply", ['{"t": "a\r\n\tb\\\\\nc"}', "{'t': 'a\r\n\tb\\\\\nc'}"])
async def test_a_raw_line_break_or_tab_costs_no_attempt(reply):
    result, _ = await run([reply], shape=TEXT)
    assert (result.value, codes(result)) == ({"t": "a\r\n\tb\\\nc"}, [])
    assert "line_breaks" in result.attempts[0].repairs


@pytest.mark.parametrize("reply", ['{"t": "a,\n "u": "b"}', '{"t": "a\\\nb"}'])
async def test_a_line_break_after_another_slip_is_not_mended(reply):
    result, _ = await run([reply], shape=TEXT)
    assert not result.success
