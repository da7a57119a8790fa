import pytest
from jinja2.exceptions import SecurityError

from worker.formats.expressions import Expression, Template
from worker.formats.strictjson import exact

RESULT = {"items": [{"amount": 0.1}, {"amount": 0.2}], "net": 0.3, "who": "Ana", "big": 10**40 + 1}


@pytest.mark.parametrize(
    "source",
    [
        "result.items | sum(attribute='amount') == result.net",
        "0.1 + 0.2 == 0.3 and result.net * 3 == 0.9 and 3 / 10 == result.net",
        "result.big + 0.5 > result.big",
        "2.675 | round(2) == 2.68",
        "result.keys is none and result.gone.deeper is none and result.items[9] is none",
        "result.gone is not defined and result.gone | default(2) == 2",
        "result.who.lower().startswith('a')",
        "not (result.items | selectattr('amount', 'gt', 1) | list)",
        "result.net is number and '0.3' | float == result.net",
    ],
)
def test_an_expression_holds(source):
    assert Expression(source, ["result"]).evaluate({"result": exact(RESULT)}) is True


def test_a_lazy_filter_with_no_items_is_false():
    assert Expression("[0] | select", []).evaluate({}) == []


@pytest.mark.parametrize("source", ["result.items.pop()", "result.who.__class__.mro()"])
def test_data_cannot_be_changed_or_escaped_from(source):
    with pytest.raises(SecurityError):
        Expression(source, ["result"]).evaluate({"result": exact(RESULT)})


@pytest.mark.parametrize(
    ("kind", "source", "cause"),
    [
        (Expression, "reslt.a", "Did you mean 'result'"),
        (Expression, "result result", "unexpected 'result'"),
        (Expression, "", "not valid Jinja"),
        (Expression, "result | lenght", "Did you mean 'length'"),
        (Expression, "(" * 3000, "nested too deeply"),
        (Template, "{% if result %}{{ result is od }}{% endif %}", "Did you mean 'odd'"),
        (Template, "{{ result", "not valid Jinja"),
        (Template, "{% include 'a' %}", "cannot load other files"),
    ],
    ids=lambda case: str(case)[:30],
)
def test_a_slip_is_found_before_anything_runs(kind, source, cause):
    with pytest.raises(ValueError, match=cause):
        kind(source, ["result"])


@pytest.mark.parametrize(
    ("given", "text"),
    [("<b>{{ 7*7 }}", "<b>{{ 7*7 }}"), ({"é": [True, 1.5]}, '{"é": [true, 1.5]}'), (None, "")],
)
def test_a_template_shows_text_as_it_is_and_the_rest_as_json(given, text):
    assert Template("{{ input }}", ["input"]).render(input=given) == text


def test_a_method_that_is_not_called_is_no_truth():
    with pytest.raises(TypeError, match="not called"):
        Expression("value.isupper", ["value"]).evaluate({"value": "a"})
