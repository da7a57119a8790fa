"""FastStream with Instructor or Pydantic AI, set up for speed. Runs in the peers' environment.

Offsets are committed before the work (FastStream's only concurrent mode), results are not
awaited, there is no metric or log line, and the OpenAI SDK runs on aiohttp.
"""

import json
import sys

import uvloop
from faststream import FastStream
from faststream.kafka import KafkaBroker, KafkaMessage
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic import Field, create_model

job = json.loads(sys.argv[2])
Order = create_model(
    "Order",
    contact=(str, ...),
    sku=(str, Field(pattern=r"^[A-Z]-\d{4}$")),
    quantity=(int, Field(ge=1)),
    **dict.fromkeys(job["extra_fields"], (str, ...)),
)
openai = AsyncOpenAI(base_url=job["url"], api_key="none", http_client=DefaultAioHttpClient())


def with_instructor():
    import instructor

    client = instructor.from_openai(openai, mode=instructor.Mode[job.get("mode", "JSON")])

    async def extract(text):
        messages = [
            {"role": "system", "content": job["instruction"]},
            {"role": "user", "content": text},
        ]
        return await client.create(model="m", response_model=Order, messages=messages)

    return extract


def with_pydantic_ai():
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=openai))
    agent = Agent(model, output_type=NativeOutput(Order), instructions=job["instruction"])

    async def extract(text):
        return (await agent.run(text)).output

    return extract


extract = {"instructor": with_instructor, "pydantic-ai": with_pydantic_ai}[sys.argv[1]]()
broker = KafkaBroker(job["kafka"], logger=None, linger_ms=5, max_batch_size=512 * 1024)


@broker.subscriber(
    job["requests"],
    group_id=job["group"],
    auto_offset_reset="earliest",
    max_workers=job["in_flight"],
)
async def handle(request: dict, message: KafkaMessage):
    order = await extract(request["input"])
    result = {"id": request["id"], "value": order.model_dump()}
    await broker.publish(result, job["results"], key=message.raw_message.key, no_confirm=True)


uvloop.run(FastStream(broker, logger=None).run())
