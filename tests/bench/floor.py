"""The least that moves a request from Kafka through a model and back: no check, no record of
attempts, no metric, and offsets committed whether or not the work was done."""

import asyncio
import gc
import json
import sys

import aiohttp
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def main(job):
    consumer = AIOKafkaConsumer(
        job["requests"],
        bootstrap_servers=job["kafka"],
        group_id=job["group"],
        auto_offset_reset="earliest",
    )
    producer = AIOKafkaProducer(bootstrap_servers=job["kafka"], linger_ms=5, max_batch_size=2**19)
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
    url, waiting = f"{job['url']}/chat/completions", asyncio.Queue(job["in_flight"])

    async def work(delay):
        await asyncio.sleep(delay)  # started together, slow calls would stay in one wave for good
        while record := await waiting.get():
            request = json.loads(record.value)
            messages = [
                {"role": "system", "content": job["instruction"]},
                {"role": "user", "content": request["input"]},
            ]
            async with session.post(url, json={"model": "m", "messages": messages}) as response:
                reply = json.loads(await response.read())["choices"][0]["message"]["content"]
            result = {"id": request["id"], "value": json.loads(reply)}
            await producer.send(job["results"], json.dumps(result).encode(), record.key)

    # As `serve` does. With Python's thresholds, the collector walks every call in flight again and
    # again, and at 2,000 of them this floor would cost more than the worker.
    gc.freeze()
    gc.set_threshold(20_000 + 150 * job["in_flight"])
    async with consumer, producer, session, asyncio.TaskGroup() as tasks:
        for n in range(job["in_flight"]):
            tasks.create_task(work(n / job["in_flight"]))
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    await waiting.put(record)


if __name__ == "__main__":
    uvloop.run(main(json.loads(sys.argv[1])))
