"""A provider that bills by the size of what it gets and gives, and keeps a line for each call."""

import asyncio
import json
import math
import time
from dataclasses import dataclass

from aiohttp import web

from tests.harness.provider import Provider

PRICES = {"m": {"input": 2.5, "output": 10}}
_BYTES_IN_A_TOKEN = 4


@dataclass
class Billed:
    caller: str | None  # its API key
    call: int  # the same for equal bodies
    cost: float
    began: float
    replied: float = math.inf  # stays so if the caller hangs up first


class Meter(Provider):
    """`answer(body)` gives a reply's text and its seconds. A call is billed when it arrives."""

    def __init__(self, answer, clock=time.time):
        super().__init__()
        self.bill = []
        self._answer, self._clock = answer, clock

    def cost(self, since=-math.inf, until=math.inf):
        return math.fsum(one.cost for one in list(self.bill) if since <= one.began < until)

    async def _handle(self, request):
        text, seconds = self._answer(json.loads(body := await request.read()))
        sent, written = (math.ceil(len(part) / _BYTES_IN_A_TOKEN) for part in (body, text))
        cost = (sent * PRICES["m"]["input"] + written * PRICES["m"]["output"]) / 1e6
        caller = request.headers.get("authorization", "").removeprefix("Bearer ") or None
        self.bill.append(billed := Billed(caller, hash(body), cost, self._clock()))
        await asyncio.sleep(seconds)
        billed.replied = self._clock()
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": sent, "completion_tokens": written}
        return web.json_response({"choices": [choice], "usage": usage})
