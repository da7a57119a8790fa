import copy

import pytest

from worker.providers.reduction import DIALECTS, reduce_schema, why_irreducible

TEXT, NULL = {"type": "string"}, {"type": "null"}


def record(required=True, /, **members):
    return {"type": "object", "properties": members, "required": list(members) * required}


def closed(**members):
    return record(**members) | {"additionalProperties": False}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def reduce(schema, dialect="openai", **options):
    before = copy.deepcopy(schema)
    reduced = reduce_schema(schema, DIALECTS[dialect], **options)
    assert schema == before
    return reduced


@pytest.mark.parametrize(
    ("dialect", "member", "kept"),
    [
        ("openai", {"type": "number", "minimum": 1, "default": 2}, ["minimum"]),
        ("openai", TEXT | {"maxLength": 3, "pattern": "^a", "format": "uri"}, ["pattern"]),
        ("openai", TEXT | {"pattern": "^(?!a)", "description": "d"}, ["description"]),
        ("anthropic", {"type": "number", "minimum": 1, "multipleOf": 2}, []),
        ("anthropic", TEXT | {"format": "uri", "pattern": r"\bx"}, ["format"]),
        ("anthropic", {"type": "array", "items": TEXT, "minItems": 2}, ["items"]),
        ("gemini", TEXT | {"pattern": "^a", "format": "date"}, ["format"]),
        ("vllm", {"type": "number", "maximum": 1, "multipleOf": 2}, ["maximum"]),
    ],
)
def test_each_dialect_keeps_only_what_it_accepts(dialect, member, kept):
    sent = {key: member[key] for key in ("type", *kept)}
    assert reduce(record(a=member), dialect).schema == closed(a=sent)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_properties_named_like_keywords_are_sent(dialect):
    names = dict.fromkeys(["title", "default", "format", "minimum", "$ref", "properties"], TEXT)
    assert reduce(record(**names) | {"title": "X"}, dialect).schema == closed(**names)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reference_under_a_union_keeps_its_definition(dialect):
    legs = {"anyOf": [{"type": "array", "items": ref("Leg")}, NULL]}
    schema = record(legs=legs) | {"$defs": {"Leg": record(to=TEXT), "Unused": TEXT}}
    assert reduce(schema, dialect).schema == closed(legs=legs) | {"$defs": {"Leg": closed(to=TEXT)}}


def test_a_chain_of_references_at_the_root_is_followed():
    schema = ref("A") | {"$defs": {"A": ref("B"), "B": record(to=TEXT)}}
    assert reduce(schema).schema == closed(to=TEXT)


def test_a_reference_by_anchor_is_sent_as_a_pointer():
    schema = record(a={"$ref": "#it"}) | {"$defs": {"A": TEXT | {"$anchor": "it"}}}
    assert reduce(schema).schema == closed(a=ref("it")) | {"$defs": {"it": TEXT}}


def test_one_pointer_under_two_ids_is_two_definitions():
    inner = record(b=ref("It")) | {"$id": "urn:example:a", "$defs": {"It": NULL}}
    sent = closed(a=ref("It"), inner=closed(b=ref("It_"))) | {"$defs": {"It": TEXT, "It_": NULL}}
    assert reduce(record(a=ref("It"), inner=inner) | {"$defs": {"It": TEXT}}).schema == sent


@pytest.mark.parametrize("schema", [{"$ref": "#"}, ref("Gone"), record(a=ref("Gone"))])
def test_a_reference_that_leads_to_no_schema_is_not_sent(schema):
    assert reduce(schema) is None


def test_recursion_is_kept_where_it_is_accepted_also_in_an_envelope():
    tree = {"type": "array", "items": {"$ref": "#"}}
    sent = {"type": "array", "items": ref("root")}
    assert reduce(tree, wrapped=True).schema == closed(value=sent) | {"$defs": {"root": sent}}
    assert reduce(tree, "anthropic") is None


@pytest.mark.parametrize("dialect", DIALECTS)
def test_shared_recursive_definitions_do_not_grow(dialect):
    ring = {
        f"D{n}": record(a=ref(f"D{(n + 1) % 30}"), b=ref(f"D{(n + 1) % 30}")) for n in range(30)
    }
    reduced = reduce(ref("D0") | {"$defs": ring}, dialect)
    assert (
        reduced is None
        if dialect in ("openai", "anthropic")
        else len(reduced.schema["$defs"]) == 30
    )


def test_only_nulls_that_stand_in_are_removed():
    unlisted_null = {"type": ["string", "null"], "enum": ["a"]}
    inner = record(False, gone=TEXT, kept={"type": ["string", "null"]}, listed=unlisted_null)
    reduced = reduce(record(rows={"type": "array", "items": ref("R")}) | {"$defs": {"R": inner}})
    assert reduced.schema["$defs"]["R"] == closed(
        gone={"anyOf": [TEXT, NULL]},
        kept={"type": ["string", "null"]},
        listed={"anyOf": [TEXT | {"enum": ["a"]}, NULL]},
    )
    answer = {"rows": [{"gone": None, "kept": None, "listed": None}]}
    assert reduced.without_stand_ins(answer) == {"rows": [{"kept": None}]}


def test_a_tag_decides_whose_null_it_is():
    cat = record(kind={"const": "cat"}, note={"type": ["string", "null"]})
    dog = record(kind={"const": "dog"}, note=TEXT) | {"required": ["kind"]}
    reduced = reduce(record(pets={"type": "array", "items": {"oneOf": [cat, dog]}}))
    pets = [{"kind": "cat", "note": None}, {"kind": "dog", "note": None}]
    assert reduced.without_stand_ins({"pets": pets}) == {"pets": [pets[0], {"kind": "dog"}]}


@pytest.mark.parametrize(
    "member",
    [
        True,
        {},
        {"type": "object"},
        {"type": "array"},
        {"type": "object", "additionalProperties": TEXT},
        {"type": "array", "prefixItems": [TEXT]},
        {"allOf": [record(a=TEXT), record(b=TEXT)]},
        record(a=TEXT) | {"if": {}, "then": record(b=TEXT)},
        {"enum": [[1]]},
    ],
)
def test_a_copy_that_would_forbid_good_answers_is_not_made(member):
    assert reduce(record(a=member)) is None


def nested(depth):
    return record(a=nested(depth - 1)) if depth else TEXT


def nested_by_reference(depth):
    """Each definition is first met near the root, so only following references finds the depth."""
    chain = {f"D{n}": record(a=ref(f"D{n - 1}") if n else TEXT) for n in range(depth - 1)}
    return record(**{name: ref(name) for name in chain}) | {"$defs": chain}


def fields(count, member, required=True):
    return record(required, **{f"f{n}": member for n in range(count)})


@pytest.mark.parametrize(
    ("dialect", "make", "most", "options"),
    [
        ("openai", nested, 10, {}),
        ("openai", nested, 9, {"wrapped": True}),
        ("openai", nested_by_reference, 10, {}),
        ("openai", lambda n: fields(n, TEXT), 5000, {}),
        ("openai", lambda n: record(a={"enum": list(range(n))}), 1000, {}),
        ("anthropic", lambda n: fields(n, TEXT, False), 24, {}),
        ("anthropic", lambda n: fields(n, {"anyOf": [TEXT, NULL]}), 16, {}),
        (
            "anthropic",
            lambda n: fields(n, {"anyOf": [TEXT, NULL]}),
            14,
            {"wrapped": True, "abstain": True},
        ),
    ],
)
def test_a_providers_size_limits_are_exact(dialect, make, most, options):
    assert reduce(make(most), dialect, **options)
    assert reduce(make(most + 1), dialect, **options) is None


@pytest.mark.parametrize(
    ("dialect", "values", "sent"),
    [
        ("anthropic", ["a", None], {"enum": ["a", None]}),
        ("anthropic", ["a", 1], {"enum": ["a", 1]}),
        ("anthropic", ['24"'], TEXT | {"enum": ['24"']}),
        ("openai", ["a", None], {"type": ["null", "string"], "enum": ["a", None]}),
        ("openai", ["a", '24"'], TEXT),
        ("openai", ["a\nb", None], {"type": ["null", "string"]}),
    ],
)
def test_an_enum_is_sent_in_a_form_that_is_taken(dialect, values, sent):
    reduced = reduce(record(a={"enum": values}), dialect)
    assert (reduced.schema, reduced.omits_choices) == (closed(a=sent), "enum" not in sent)


@pytest.mark.parametrize(
    ("count", "width", "is_sent"), [(250, 70, True), (300, 50, True), (251, 60, False)]
)
def test_a_long_enum_is_left_to_the_check(count, width, is_sent):
    schema = record(a={"enum": [f"{n:0{width}}" for n in range(count)]})
    assert ("enum" in reduce(schema).schema["properties"]["a"]) == is_sent


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        (record(a=TEXT), None),
        (record(a=record(b={})), "a value of any type at /a/b"),
        (record(**{'size"': TEXT}), 'a quote or control character in a name at /size"'),
        (nested(11), "more than 10 levels of objects"),
    ],
)
def test_the_reason_for_sending_no_schema_is_named(schema, why):
    assert why_irreducible(schema, DIALECTS["openai"]) == why
