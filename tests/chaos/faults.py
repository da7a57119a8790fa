"""Each fault, from its start until what it broke is back."""

import contextlib
import random
import time
from functools import partial

from aiohttp import web

from tests.harness.cluster import OFFSETS, TRANSACTIONS, Operator
from tests.harness.provider import failure
from tests.harness.waiting import wait_for

SESSION_TIMEOUT, CALL_TIMEOUT, CONCURRENCY = 6, 4, 64
FAULTS = (
    *("kill", "pause", "join", "leave", "provider_outage", "provider_hang"),
    *("kill_leader", "kill_group_coordinator", "kill_transaction_coordinator"),
    *("freeze_leader", "freeze_group_coordinator", "freeze_transaction_coordinator"),
    *("rolling_restart", "two_nodes_down", "reassignment", "add_partition", "cut_network"),
)
STORE_FAULTS = ("store_restart", "store_freeze")
_OUTAGES = (
    lambda: failure(503, "overloaded"),
    lambda: failure(429, "no money", type="insufficient_quota"),
    lambda: web.Response(status=502, text="<html>Bad Gateway</html>"),
)


def schedule(seed, count, kinds=FAULTS):
    """Every kind in a shuffled order, again and again."""
    order = random.Random(seed)
    return [kind for _ in range(count) for kind in order.sample(kinds, len(kinds))][:count]


class Faults:
    """A third of the freezes last `long_freeze` seconds more, which no worker may wait out."""

    def __init__(self, rig, kafka, history, seed, program, long_freeze, store=None):
        self.trouble = None  # of the provider
        self.workers = []
        self._rig, self._kafka, self._history = rig, kafka, history
        self._program, self._long_freeze, self._store = program, long_freeze, store
        self._random = random.Random(seed)
        self._operator = Operator(kafka)

    def _sleep(self, least, most):
        time.sleep(self._random.uniform(least, most))

    def _may_repeat(self, workers):
        """Calls in flight, and documents that were not yet committed, on both routes."""
        self._history.repeats_allowed += workers * 2 * 2 * CONCURRENCY

    @contextlib.contextmanager
    def _nothing_can_work(self):
        began = time.time()
        yield
        self._history.standstills.append((began, time.time()))

    @contextlib.contextmanager
    def _upsetting(self):
        began = time.time()
        yield
        if self._history.spending:
            self._history.spending.upsets.append((began, time.time()))

    def _settle(self):
        """Until every partition moves again, so that one fault's silence is not the next one's."""
        for worker in self.workers:
            worker.ready()
        committed = partial(self._rig.topics.committed, self._rig.group, self._rig.requests)
        before = committed()

        def all_move():
            now = committed()
            return all(now[n][0] > offset or offset == end for n, (offset, end) in before.items())

        with contextlib.suppress(AssertionError):  # the checkers will say so
            wait_for(all_move, seconds=40)

    def _pick(self):
        if len(self.workers) < 2:
            self.join()
        return self.workers.pop(self._random.randrange(len(self.workers)))

    def stop(self, worker):
        if (status := worker.stop()) or worker.events("task_died"):
            self._history.bad_exits.append(f"{worker.log} ended with status {status}")

    def join(self):
        if len(self.workers) == 3:
            self.leave()
        self._may_repeat(bool(self._history.faults))
        self.workers.append(self._rig.launch(program=self._program).ready())

    def leave(self):
        self.stop(self._pick())

    def kill(self):
        worker = self._pick()
        with self._upsetting():
            worker.kill()
        self._may_repeat(1)
        self.workers.append(self._rig.launch(program=self._program))
        self._settle()

    def pause(self):
        worker = self._pick()
        with self._upsetting(), worker.frozen():
            self._sleep(SESSION_TIMEOUT + 1, SESSION_TIMEOUT + 3)
        self._may_repeat(2)  # its partitions leave, and others come to it
        self.workers.append(worker)
        time.sleep(1)
        self._settle()

    def _disturb_provider(self, trouble, least, most):
        self.trouble = trouble
        with self._nothing_can_work():
            self._sleep(least, most)
        self.trouble = None

    def provider_outage(self):
        self._disturb_provider(self._random.choice(_OUTAGES), 1, 3)

    def provider_hang(self):
        self._disturb_provider("hang", CALL_TIMEOUT - 1, CALL_TIMEOUT + 1)

    @contextlib.contextmanager
    def _store_away(self):
        """Calls under a budget wait for it, and the replies to open ones are not kept."""
        with self._nothing_can_work():
            yield
        self._history.spending.outages.append(self._history.standstills[-1])
        self._settle()

    def store_restart(self):
        with self._store_away():
            self._store.kill()
            self._sleep(0, 3)
            self._store.start()

    def store_freeze(self):
        """For more or less than the 2 s that workers wait for it."""
        with self._store_away(), self._store.frozen():
            self._sleep(1, 6)

    def _mended(self):
        """With so short a session, a worker may have dropped out of its group meanwhile."""
        self._may_repeat(len(self.workers))
        self._operator.wait_until_whole()
        self._operator.elect()
        self._settle()

    def _a_partition(self, *topics):
        topic = self._random.choice(topics or (self._rig.requests, self._rig.results))
        return topic, self._random.choice(self._rig.topics.partitions(topic))

    def _kill_leader_of(self, *topics):
        node = self._operator.leader(*self._a_partition(*topics))
        self._kafka.nodes[node].kill()
        self._operator.wait_until_missed(node)
        self._kafka.start(node)
        self._mended()

    def _freeze_leader_of(self, *topics):
        node = self._operator.leader(*self._a_partition(*topics))
        self._kafka.nodes[node].freeze()
        self._operator.wait_until_missed(node)
        time.sleep(self._random.choice((0, 2, self._long_freeze)))
        self._kafka.nodes[node].thaw()
        self._mended()

    def kill_leader(self):
        self._kill_leader_of()

    def kill_group_coordinator(self):
        self._kill_leader_of(OFFSETS)

    def kill_transaction_coordinator(self):
        self._kill_leader_of(TRANSACTIONS)

    def freeze_leader(self):
        self._freeze_leader_of()

    def freeze_group_coordinator(self):
        self._freeze_leader_of(OFFSETS)

    def freeze_transaction_coordinator(self):
        self._freeze_leader_of(TRANSACTIONS)

    def rolling_restart(self):
        for node in self._kafka.nodes.values():
            node.stop()
            node.start()
            self._operator.wait_until_whole()
        self._mended()

    def two_nodes_down(self):
        down = self._random.sample(list(self._kafka.nodes), 2)
        with self._nothing_can_work():
            for node in down:
                self._kafka.nodes[node].kill()
            self._sleep(1, 4)
            self._kafka.start(*down)
        self._mended()

    def reassignment(self):
        """Away from its leader, and then back to all three."""
        topic, partition = self._a_partition()
        leader = self._operator.leader(topic, partition)
        others = sorted(self._kafka.nodes.keys() - {leader})
        self._operator.reassign(topic, partition, others)
        self._operator.reassign(topic, partition, [*others, leader])

    def add_partition(self):
        self._rig.topics.add_partition(self._rig.requests)
        self._may_repeat(1)  # it may even out the shares
        time.sleep(1)

    def cut_network(self):
        """Between the workers and one node or all, for more or less than a session. Half of the
        time, the connections that were open stay silent for good."""
        forwarders = list(self._kafka.forwarders.values())
        cut = self._random.sample(forwarders, self._random.choice((1, len(forwarders))))
        forgets = self._random.random() < 0.5
        with self._nothing_can_work():
            for forwarder in cut:
                forwarder.cut()
            self._sleep(1, SESSION_TIMEOUT + 3)
            for forwarder in cut:
                if forgets:
                    forwarder.forget()
                forwarder.mend()
        time.sleep(1)
        self._mended()
