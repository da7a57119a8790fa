import datetime as dt
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import AliasChoices, AwareDatetime, BaseModel, Field, HttpUrl, create_model

from tests.unit.runtime.harness import codes, handle, intent
from worker import DefinitionError, InMemoryCatalog, Runtime, TypeRegistry
from worker.testing import ScriptedProvider


class Buyer(BaseModel, populate_by_name=True):
    full_name: str | None = Field(None, alias="fullName")
    town: str = Field("", validation_alias=AliasChoices("town", "city"))


async def answer(annotation, given, rules=()):
    types = TypeRegistry([create_model("M", x=(annotation, ...))])
    definition = intent(shape={"kind": "python", "type": "M"}, rules=list(rules))
    catalog = InMemoryCatalog([definition], types=types)
    model = ScriptedProvider([{"x": given}])
    async with Runtime(catalog=catalog, providers={"default": model}) as runtime:
        return await handle(runtime, input="Kim paid 1,200.50")


@pytest.mark.parametrize(
    ("annotation", "given", "published"),
    [
        *((dt.datetime | None, at, at) for at in ("2027-03-04T09:30:00", "2027-03-04 09:30")),
        (dt.time, "09:30", "09:30"),
        (Annotated[str, Field(pattern=r"^\w+$")], "Zoë", "Zoë"),
        (dt.timedelta, "PT1.5S", "PT1.5S"),
        (list[dt.timedelta], ["01:30:00", 90.5], ["01:30:00", "PT90.5S"]),
        (UUID, "a" * 32, "a" * 32),
        (HttpUrl, "https://example.com/é", "https://example.com/é"),
        (set[int], [2, 1, 2], [2, 1]),
        (Buyer, {"full_name": "Kim", "city": "Ulm"}, {"fullName": "Kim", "town": "Ulm"}),
    ],
)
async def test_what_the_type_accepts_is_accepted(annotation, given, published):
    result = await answer(annotation, given)
    assert (result.value, codes(result)) == ({"x": published}, [])


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        (AwareDatetime, "2027-03-04T09:30:00"),
        (dt.datetime, "2027"),
        (Annotated[str, Field(pattern=r"^\w+$")], "Zoë Lee"),
        (dt.date, "2027-02-30"),
        (dt.time | UUID, "soon"),
        (Annotated[Decimal, Field(gt=0)], "-1"),
        (Annotated[str, Field(json_schema_extra={"format": "date"})], "soon"),
        (Buyer, {"buyer": {"fullName": "Invented"}}),
    ],
)
async def test_what_it_refuses_is_named_at_its_place(annotation, given):
    result = await answer(annotation, given)
    assert (result.success, {issue.path for issue in result.issues}) == (False, {"/x"})


@pytest.mark.parametrize(("given", "passes"), [("1200.50", True), ("200.50", False)])
async def test_rules_take_a_decimal_given_as_text_for_a_number(given, passes):
    rules = [{"path": "x", "min": 1, "grounded": True}, {"path": "x", "pattern": r"\.\d\d$"}]
    result = await answer(Decimal | None, given, rules)
    assert result.value == ({"x": given} if passes else None)


async def test_a_field_under_its_other_name_meets_its_rules():
    rules = [{"path": "x.fullName", "grounded": True}]
    assert not (await answer(Buyer, {"full_name": "Invented"}, rules)).success


async def test_a_misspelt_path_into_a_nested_model_is_a_problem():
    with pytest.raises(DefinitionError, match="Did you mean 'town'"):
        await answer(Buyer | None, None, [{"path": "x.twon", "required": True}])
