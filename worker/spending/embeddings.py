"""A provider's embeddings count against budgets too."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from worker.formats import strictjson
from worker.providers.calls import ProviderError, Reply
from worker.providers.settings import Price
from worker.spending.drafts import Reservation
from worker.spending.ledger import Ledger
from worker.spending.worst_case import may_be_billed


def worst_case_of_texts(texts: Sequence[str], price: Price) -> float:
    return _cost(len(strictjson.encode(texts)), price)


def _cost(tokens: int, price: Price) -> float:
    return price.of(Reply(input_tokens=tokens, output_tokens=0)) or 0


@contextmanager
def settling(
    ledger: Ledger, reserved: Reservation, price: Price, *cut_off: type[Exception]
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the tokens that the provider has counted, if it has.

    `cut_off` names the errors after which the call may still be running.
    """
    counts: list[int] = []
    cost = None
    try:
        yield counts.append
        cost = _cost(sum(counts), price) if any(counts) else None
    except Exception as error:
        is_billed = isinstance(error, ProviderError) and may_be_billed(error)
        cost = None if is_billed or isinstance(error, cut_off) else 0
        raise
    finally:
        ledger.settle(reserved, cost)
