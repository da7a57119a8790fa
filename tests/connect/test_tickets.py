import itertools
import random

import pytest

from tests.connect.recipe import CHANGES, TRIAGED, Recipe
from tests.connect.stack import RECIPE

# The first run also downloads the jars.
pytestmark = pytest.mark.timeout(1200)

LABELS = ("billing", "bug", "shipping", "other")
WANTED = """SELECT id, split_part(body, ':', 1) AS label, body LIKE '%!' AS urgent, order_total,
                   opened_at FROM tickets ORDER BY id"""
TOASTED = "SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE relname = 'tickets'"


def triage(text, _):
    return {"label": text.partition(":")[0], "urgent": text.endswith("!")}


class Tickets:
    """No body is written twice, so the provider's counts tell which change cost a call. Each body
    comes with a total of its own, so a stale row in the second table shows."""

    def __init__(self, database):
        self.database = database
        self.bodies = []
        self.records = 0  # that Debezium owes
        self._numbers = itertools.count(1)

    def _change(self, statement, records=1):
        assert self.database.run(f"{statement} RETURNING 'one'") == "one"
        self.records += records

    def _body_and_total(self, large):
        n = next(self._numbers)
        noise = random.Random(n).randbytes(6000).hex() if large else ""  # does not compress
        self.bodies.append(f"{LABELS[n % 4]}: für {n} {noise}{'.' if n % 3 else '!'}")
        return f"'{self.bodies[-1]}', {f'{n * 7 - 50}.05' if n % 5 else 'NULL'}"

    def insert(self, ticket, large=False):
        values = f"{ticket}, {self._body_and_total(large)}"
        self._change(f"INSERT INTO tickets (id, body, order_total) VALUES ({values})")

    def edit(self, ticket, large=False, holding=None):
        """With `holding`, that provider leaves the call for the new body unanswered."""
        values = self._body_and_total(large)
        if holding:
            holding.hold(self.bodies[-1])
        self._change(f"UPDATE tickets SET (body, order_total) = ({values}) WHERE id = {ticket}")
        return self.bodies[-1]

    def touch(self, *tickets):
        for ticket in tickets:
            self._change(f"UPDATE tickets SET assignee = '{self.records}' WHERE id = {ticket}")

    def delete(self, ticket):
        self._change(f"DELETE FROM tickets WHERE id = {ticket}", records=2)  # and a tombstone


@pytest.fixture(params=["avro", "connect_json"])
def recipe(request, stack, provider, tmp_path):
    provider.respond = triage
    with Recipe(stack, request.param, provider.url, tmp_path) as running:
        yield running


def test_the_recipes_configuration_is_under_25_lines():
    assert len((RECIPE / "worker.yaml").read_text().splitlines()) < 25


def test_the_second_table_follows_through_a_kill_and_only_new_bodies_cost_calls(recipe, provider):
    database, topics = recipe.database, recipe.stack.topics
    tickets = Tickets(database)

    def check(repeated=(), maybe_repeated=()):
        recipe.settle(tickets.records)
        assert database.rows("SELECT * FROM triaged_tickets ORDER BY id") == database.rows(WANTED)
        calls = provider.calls.copy()
        assert calls.keys() == set(tickets.bodies)
        for body, count in calls.items():
            allowed = [2] if body in repeated else [1, 2] if body in maybe_repeated else [1]
            assert count in allowed, body[:40]

    # Rows that only the snapshot brings.
    for ticket in range(1, 13):
        tickets.insert(ticket, large=ticket > 10)
    assert database.run(TOASTED) == "t"
    recipe.start_connectors()
    worker = recipe.start_worker()
    check()

    # Each kind of change, undisturbed.
    tickets.insert(13)
    tickets.insert(14, large=True)
    tickets.edit(1)
    tickets.edit(11, large=True)
    tickets.touch(1, 2, 11, 12, 13, 14)
    tickets.delete(3)
    tickets.delete(14)
    check()

    # The kill finds three calls in flight: one with a later edit waiting behind it, one with a
    # delete, and one with a touch.
    committed = len(tickets.bodies)
    in_flight = [tickets.edit(ticket, large=ticket == 6, holding=provider) for ticket in (4, 5, 6)]
    tickets.edit(4)
    tickets.delete(5)
    tickets.touch(6, 1, 2, 11, 12)
    tickets.delete(7)
    tickets.insert(15)
    tickets.edit(8)
    uncommitted = tickets.bodies[committed:]
    recipe.wait_for(lambda: all(provider.calls[body] for body in uncommitted), "the calls")
    worker.kill()
    provider.release()

    # While no worker runs, and after one has come back.
    tickets.insert(16)
    tickets.insert(3)
    tickets.edit(9)
    tickets.touch(2, 9, 12, 16)
    tickets.delete(10)
    worker = recipe.start_worker()
    tickets.edit(12, large=True)
    tickets.touch(12, 13)
    # The three others that were asked before the kill may or may not have been committed. None of
    # them was touched, so the count of every body that was is exact: no touch cost a call.
    check(repeated=in_flight, maybe_repeated=uncommitted)

    assert {r.key for r in topics.read(TRIAGED)} == {r.key for r in topics.read(CHANGES)}
    assert worker.stop() == 0
