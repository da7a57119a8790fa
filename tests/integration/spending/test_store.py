import asyncio
import copy
import random

import pytest

from worker.spending.settings import StoreSettings
from worker.spending.store import StoreError, open_store
from worker.spending.store.postings import Book, Head, Posting, Reserve, Rows, Settle, apply

NOW = 1_800_000_000
BOOK = Book("daily", NOW + 3600, Head())


def reserving(number, *amounts, writer="a", limit=100, account=""):
    asked = [Reserve(amount, NOW + 60, [(0, account, limit)]) for amount in amounts]
    return Posting(writer, number, NOW, [BOOK], reserve=asked, look=[(0, account)])


async def test_reservations_are_granted_in_order_while_they_fit(new_store):
    posted = await new_store().post(reserving(1, 60, 50, 40, 1))
    assert (posted.granted, posted.balances[0].spent) == ("1010", 100)


async def test_writers_together_never_pass_a_limit(new_store):
    async def granted(writer):
        store = new_store(timeout=20)
        return [(await store.post(reserving(n, 3, writer=writer))).granted for n in range(1, 21)]

    outcomes = await asyncio.gather(*map(granted, "abcd"))
    assert sum(one.count("1") for one in outcomes) == 33


async def test_a_posting_that_is_sent_again_changes_nothing_and_tells_what_it_got(new_store):
    store = new_store()
    await store.post(reserving(1, 70, 70))
    again = await store.post(reserving(1))
    assert (again.granted, again.balances[0].spent) == ("10", 70)


async def test_a_named_settlement_is_made_once_whoever_makes_it(new_store):
    store = new_store()
    era = (await store.post(reserving(1, 80))).heads[0].era
    settle = [Settle(80, 30, [(0, "", era)], once="job-1")]
    for writer in "bc":
        posted = await store.post(Posting(writer, 1, NOW, [BOOK], settle, look=[(0, "")]))
    assert (posted.balances[0].spent, posted.balances[0].open) == (30, 0)


async def test_large_amounts_keep_every_digit(new_store):
    amount = 8_999_999_999_999_999
    posted = await new_store().post(reserving(1, amount, 2, limit=amount + 1))
    assert (posted.granted, posted.heads[0].total) == ("10", amount)


@pytest.mark.parametrize("seed", range(3))
async def test_it_does_what_the_pure_rule_says(new_store, seed):
    store, rows, draw = new_store(), Rows(), random.Random(seed)
    heads, last = [Head(), Head()], {}

    def accounts(thirds):
        places = draw.choice([[0], [1], [0, 1]])
        return [(place, draw.choice(["", "é", "t"]), thirds[place]) for place in places]

    for step in range(1, 80):
        seen = copy.deepcopy(heads)
        if draw.random() < 0.1:  # it has seen more than the store holds
            seen[0].version, seen[0].total = seen[0].version + 2, seen[0].total + 9
            seen[0].born = draw.choice([seen[0].born, "earlier"])
        posting = Posting(
            draw.choice("ab"),
            step - draw.choice([0, 0, 0, 2]),
            now := NOW + 3 * step,
            [Book(key, NOW + 3600, head) for key, head in zip("xy", seen, strict=True)],
            reserve=[
                Reserve(draw.randrange(40), now + draw.randrange(9), accounts([300, 300]))
                for _ in range(draw.randrange(3))
            ],
        )
        posting.look = [one[:2] for asked in posting.reserve for one in asked.accounts]
        opened = [one for one in accounts([h.era for h in seen]) if _is_open(rows, one)]
        posting.settle = [Settle(9, 4, opened, draw.choice(["", "", str(step % 5)]))] * bool(opened)
        posted = await store.post(posting)
        rows.last = last.get(posting.writer, (0, ""))
        assert posted == apply(posting, rows)
        last[posting.writer] = rows.last
        heads = posted.heads
    assert heads[0].repairs
    assert heads[1].total


def _is_open(rows, account):
    balance = rows.balances.get(("xy"[account[0]], account[1]))
    return balance and balance.open_until


async def test_every_account_is_listed(new_store):
    store, names = new_store(timeout=20), {f"t{n}" for n in range(2500)} | {""}
    asked = [Reserve(2, NOW + 60, [(0, name, 100)]) for name in names]
    await store.post(Posting("a", 1, NOW, [BOOK], reserve=asked))
    assert {name: one.spent async for name, one in store.balances("daily")} == dict.fromkeys(
        names, 2
    )


async def test_pages_grow_by_what_any_process_appends_until_they_are_deleted(new_store):
    one, other = new_store(), new_store()
    await one.turn_pages({"a": "1\n", "b": 'é"/\\\n'}, [], [])
    assert await other.turn_pages({"a": "2\n"}, [], ["a", "b", "c"]) == {
        "a": "1\n2\n",
        "b": 'é"/\\\n',
    }
    assert await one.turn_pages({}, ["a", "b"], ["a", "b"]) == {}


async def test_members_see_each_others_notes_while_those_last(new_store):
    one, other = new_store(), new_store()
    await one.meet("rate", "a", b"\0 1\xff", 60)
    await one.meet("rate", "gone", b"", 0.01)
    while "gone" in (notes := await other.meet("rate", "b", b"2", 60)):
        await asyncio.sleep(0.01)
    assert notes == {"a": b"\0 1\xff", "b": b"2"}


async def test_a_store_that_hangs_is_away_until_it_answers_again(new_store, backend, caplog):
    store = new_store(timeout=20)
    await store.turn_pages({"a": "1"}, [], [])
    store.settings.timeout = 0.05
    with backend.frozen(), pytest.raises(StoreError, match="did not answer in time"):
        await store.turn_pages({"b": "1"}, [], [])
    assert store.trouble
    store.settings.timeout = 20
    assert await store.turn_pages({}, [], ["a"]) == {"a": "1"}
    assert not store.trouble
    assert caplog.messages.count("store_unavailable") == 1


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
async def test_a_long_page_that_was_deleted_is_not_left_in_the_file(backend):
    store = open_store(StoreSettings(timeout=20), backend.folder)
    await store.turn_pages({"a": "a secret " * 5000}, [], [])
    await store.turn_pages({}, ["a"], [])
    await store.close()
    assert not any(b"a secret" in file.read_bytes() for file in backend.folder.iterdir())
