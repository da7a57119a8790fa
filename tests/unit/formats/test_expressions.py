import contextlib

import pytest
from jinja2.exceptions import FilterArgumentError, SecurityError

from worker.formats.expressions import Expression, Template
from worker.formats.jinja.filters import FILTERS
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


DATA = {
    "text": "a b",
    "none": None,
    "price": 1234.5,
    "mixed": ["a", None, 1.5],
    "pair": {"b": None, "a": 0.5},
    "rows": [{"k": "x", "n": 1.5}, {"k": "X", "n": 2}, {"n": 0.25}],
}


def render(source):
    return Template(source, ["d"]).render(d=DATA)


def evaluate(source):
    return Expression(source, ["d"]).evaluate({"d": exact(DATA)})


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"tojson"}))
@pytest.mark.parametrize("key", ["none", "gone"])
def test_no_filter_makes_a_word_of_null(name, key):
    needs = {"attr": "'a'", "batch": "2", "slice": "2", "groupby": "'a'", "replace": "'o', 'a'"}
    needs["chunks"] = "9"
    source = f"d.{key} | {name}({needs.get(name, '')})"
    assert render("{{ " + source + " }}") in ("", "0", "0.0")
    with contextlib.suppress(TypeError, AttributeError, FilterArgumentError):
        assert not evaluate(source)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("d.text ~ d.none ~ d.gone ~ 1.5", "a b1.5"),
        ("d.none | trim + '!'", "!"),
        ("d.mixed | join('-')", "a--1.5"),
        ("'-'.join(d.mixed)", "a--1.5"),
        ("d.rows | join(',', attribute='k')", "x,X,"),
        ("d.mixed | map('upper') | join", "A1.5"),
        ("'%s|%.2f' | format(d.none, d.price)", "|1234.50"),
        ("'%(a)s|' | format(a=d.none)", "|"),
        ("'%s|%s' % (d.none, d.mixed)", '|["a", null, 1.5]'),
        ("'%(b)s|%(a)s' % d.pair", "|0.5"),
        ("'%s' % d.pair", '{"b": null, "a": 0.5}'),
        ("'{}|{:,.2f}|{p[b]}'.format(d.none, d.price, p=d.pair)", "|1,234.50|"),
        ("d.text | replace('b', d.none)", "a "),
        ("d.pair | string", '{"b": null, "a": 0.5}'),
        ("d.pair | urlencode", "b=&a=0.5"),
        ("d.none | trim | default('none given')", "none given"),
        ("(d.none | trim).lower() or 'x'", "x"),
    ],
)
def test_null_inside_text_is_nothing(source, text):
    assert render("{{ " + source + " }}") == evaluate(source) == text


@pytest.mark.parametrize(
    ("source", "holds"),
    [
        ("d.none | trim != ''", False),
        ("d.none | string | length > 0", False),
        ("d.none | lower in d.text", False),
        ("d.none | lower not in d.text and 'a' in d.text and d.none in d.mixed", True),
        ("'on' in d.none | lower", False),
        ("d.none | trim | length <= 200", True),
        ("d.none | upper is none", True),
        ("d.gone == none and d.gone is sameas none and d.gone is not string", True),
    ],
)
def test_a_condition_sees_no_word_in_null(source, holds):
    assert evaluate(source) is holds
    assert render("{{ " + source + " }}") == str(holds).lower()


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("d.pair | tojson(indent=2)", '{\n  "b": null,\n  "a": 0.5\n}'),
        ("d.pair | pprint", '{\n  "b": null,\n  "a": 0.5\n}'),
        ("d.rows | map(attribute='n') | tojson", "[1.5, 2, 0.25]"),
        ("d.text | e | tojson", '"a b"'),
        ("d.gone | default(default_value='x', boolean=true)", "x"),
        ("d.pair.items()", '[["b", null], ["a", 0.5]]'),
        ("d.pair.keys() | join ~ d.pair.values() | last", "ba0.5"),
        ("d.get('text') ~ d.get('gone', 1.5) ~ d.get('pair').get('a')", "a b1.50.5"),
        ("d.pair | dictsort(reverse=true)", '[["b", null], ["a", 0.5]]'),
        ("d.pair | items | first", '["b", null]'),
        ("d | attr('text')", "a b"),
        ("d.rows | map(attribute='k', default='-') | join", "xX-"),
        ("d.rows | groupby('k', default='z') | map(attribute='grouper')", '["x", "z"]'),
        ("d.rows | selectattr('k', 'defined') | length", "2"),
        ("d.rows | rejectattr('k') | list", '[{"n": 0.25}]'),
        ("d.rows | sort(attribute='n', reverse=true) | map(attribute='n')", "[2, 1.5, 0.25]"),
        ("d.rows | sum(attribute='n', start=0.25)", "4.00"),
        ("(d.rows | max(attribute='n')).k ~ (d.rows | min(attribute='n')).n", "X0.25"),
        ("d.rows[:2] | unique(attribute='k') | length", "1"),
        ("d.mixed | reverse", '[1.5, null, "a"]'),
        ("d.mixed | batch(2, fill_with=0)", '[["a", null], [1.5, 0]]'),
        ("d.mixed | slice(2)", '[["a", null], [1.5]]'),
        ("d.price | round(precision=-2, method='floor')", "1200"),
        ("d.price | int ~ 'x' | float(default=0.5) ~ 'ff' | int(base=16)", "12340.5255"),
        ("d.price | filesizeformat(binary=true)", "1.2 KiB"),
        ("d.price | truncate(5, killwords=true, end='~', leeway=0)", "1234~"),
        ("d.pair | indent(width=2, first=true)", '  {"b": null, "a": 0.5}'),
        ("d.text | wordwrap(width=1, wrapstring='/') | center(5)", " a/b "),
        ("d.text | replace(' ', '', count=1) | trim(chars='a')", "b"),
        ("d.pair | xmlattr(false)", 'a="0.5"'),
        ("100 / 0.5 ~ ' ' ~ 7 % 2 ~ ' ' ~ 1.5 % 1", "200 1 0.5"),
        ("d.price is divisibleby 0.5 and d.price is gt 1 and 'trim' is filter", "true"),
        ("dict(a=1)", '{"a": 1}'),
    ],
)
def test_jinjas_filters_work_with_their_documented_arguments(source, text):
    assert render("{{ " + source + " }}") == text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{% for k, v in d.pair.items() %}{{ k }}={{ v }};{% endfor %}", "b=;a=0.5;"),
        ("{% for x in d.none %}x{% else %}empty{% endfor %}", "empty"),
        (
            "{% set ns = namespace(n=0) %}{% for r in d.rows %}{% set ns.n = ns.n + r.n %}"
            "{{ loop.index }}{{ loop.cycle('a', 'b') }}{{ loop.previtem.k }} {% endfor %}"
            "{{ ns.n }}",
            "1a 2bx 3aX 3.75",
        ),
        ("{% set c = joiner('|') %}{% for r in d.rows if r.k %}{{ c() ~ r.k }}{% endfor %}", "x|X"),
        ("{% set c = cycler(1, 2) %}{{ c.next() }}{{ c.current }}", "12"),
        (
            "{% macro m(x) %}<{{ x }}{{ caller() }}>{% endmacro %}{% call m(1) %}2{% endcall %}",
            "<12>",
        ),
        ("{% filter upper %}{{ d.text }}{% endfilter %}", "A B"),
        ("{% for g in d.rows[:2] | groupby('k') %}{{ g.list | length }}{% endfor %}", "2"),
        ("{% autoescape true %}{{ '<' ~ d.none }}{{ '<' | e }}{% endautoescape %}", "&lt;&lt;"),
    ],
)
def test_jinjas_statements_work(source, text):
    assert render(source) == text


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("d | tojson(ensure_ascii=false)", "'tojson' takes indent"),
        ("d | replace('a')", "'replace' takes old, new, count"),
        ("d | upper(1)", "'upper' takes no arguments"),
        ("d is divisibleby", "'divisibleby' takes num"),
        ("d | map('strip')", "unknown filter 'strip'"),
        ("d | selectattr('a', 'equals', 1)", "Did you mean 'equalto'"),
        ("d | round(method='up')", "unknown method 'up'"),
        ("d.mixed.append(1)", "namespace"),
        ("d.text.trim()", r"Did you mean '\| trim'"),
        ("d.text.startsWith('a')", "Did you mean 'startswith'"),
        ("d.day.strftime('%Y')", "no JSON value has the method 'strftime'"),
    ],
)
def test_what_would_fail_on_every_run_is_refused_at_once(source, cause):
    with pytest.raises(ValueError, match=cause):
        Expression(source, ["d"])
