"""Real requests from a route's topic, as cases that expect nothing."""

import random
from collections.abc import Collection

from worker.evaluation.cases import Case
from worker.kafka.client.cluster import Cluster
from worker.kafka.scanning import scanning
from worker.records.intake import Intake
from worker.runtime.request import Request


async def sample_topic(
    cluster: Cluster, topic: str, intake: Intake, names: Collection[str], size: int, window: int
) -> list[Case]:
    """A uniform sample of the requests for `names` among each partition's last `window` records.

    The same records give the same sample.
    """
    wanted = {name.lower() for name in names}
    chance = random.Random(0)
    sample: list[tuple[int, Case]] = []
    seen = 0
    async with scanning(cluster, [topic]) as scanner:
        for tp, end in (await scanner.ends(topic)).items():
            async for record in scanner.records(tp, end - window, end):
                request = (await intake.load_and_read(record)).outcome
                if not isinstance(request, Request) or request.intent.lower() not in wanted:
                    continue
                seen += 1
                if len(sample) < size:
                    sample.append((seen, Case(request.bare())))
                elif (slot := chance.randrange(seen)) < size:
                    sample[slot] = seen, Case(request.bare())
    return [case for _, case in sorted(sample, key=lambda entry: entry[0])]
