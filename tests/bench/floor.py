"""The least that moves a request from Kafka through a model and back: no check, no record of
attempts, no metric, and offsets committed whether or not the work was done."""

import asyncio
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

    async def work():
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

    async with consumer, producer, session, asyncio.TaskGroup() as tasks:
        for _ in range(job["in_flight"]):
            tasks.create_task(work())
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    await waiting.put(record)


if __name__ == "__main__":
    uvloop.run(main(json.loads(sys.argv[1])))
