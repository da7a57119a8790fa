import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass

import pytest
from pydantic import create_model

from worker.checks.registries import TypeRegistry, ValidatorRegistry, run_validator
from worker.errors import UnknownNameError

SALES = create_model("Invoice", __module__="sales")
BILLING = create_model("Invoice", __module__="billing")


@pytest.mark.parametrize("name", ["Invoice", "INVOICE", "Sales.invoice"])
def test_a_type_resolves_by_simple_and_full_name(name):
    assert TypeRegistry([SALES]).resolve(name) is SALES


def test_a_shared_simple_name_stops_resolving_until_an_alias_claims_it():
    types = TypeRegistry([SALES, BILLING])
    with pytest.raises(UnknownNameError, match=r"billing\.Invoice or sales\.Invoice"):
        types.resolve("Invoice")
    types.register(BILLING, alias="invoice")
    assert types.resolve("Invoice") is BILLING


def test_only_registered_names_resolve():
    with pytest.raises(UnknownNameError, match=r"unknown type 'pathlib\.Path'"):
        TypeRegistry([SALES]).resolve("pathlib.Path")
    with pytest.raises(UnknownNameError, match="Did you mean 'KnownSku'"):
        ValidatorRegistry({"KnownSku": print}).resolve("knownsk")


def test_what_cannot_be_used_cannot_be_registered():
    with pytest.raises(TypeError, match="neither"):
        TypeRegistry([int])
    with pytest.raises(TypeError, match="not callable"):
        ValidatorRegistry({"A": 1})


def test_threads_may_register_and_resolve_at_once():
    types, validators = TypeRegistry(), ValidatorRegistry()

    def use(number):
        kind = types.register(make_dataclass(f"T{number}", []))
        validators.register(f"V{number}", kind)
        return types.resolve(f"t{number}") is validators.resolve(f"v{number}") is kind

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(200)))


async def later(value):
    return [f"no {value}"]


@pytest.mark.parametrize(
    ("validator", "messages"),
    [
        (lambda _: None, []),
        (lambda _: "one", ["one"]),
        (lambda _: (word for word in "ab"), ["a", "b"]),
        (later, ["no 3"]),
        (lambda value: later(value), ["no 3"]),
    ],
)
async def test_a_validator_gives_one_message_per_problem(validator, messages):
    assert await run_validator(validator, 3) == messages


async def test_a_boolean_verdict_is_not_guessed_at():
    with pytest.raises(TypeError, match="returned bool"):
        await run_validator(lambda _: False, 3)


async def test_a_plain_validator_runs_off_the_event_loop():
    here = threading.current_thread().name
    assert await run_validator(lambda _: threading.current_thread().name, 3) != [here]
