"""Made-up tickets, a model that can be made to doubt, and a project that learns from both."""

import contextlib
import json
import math
import random
import re
import zlib
from pathlib import Path

from worker import Runtime
from worker.app import learning
from worker.app.settings import validate_settings
from worker.evaluation.learn.course import Options
from worker.providers import Reply, Token
from worker.testing import ScriptedProvider

WORDS = {
    "billing": ["invoice", "refund", "charge", "payment", "receipt", "fee", "price", "card"],
    "shipping": ["parcel", "courier", "tracking", "delivery", "depot", "box", "driver", "customs"],
    "technical": ["login", "crash", "error", "password", "browser", "app", "server", "update"],
}
TEAM = {"kind": "primitive", "type": "string", "enum": list(WORDS)}
REAL_TICKETS = Path(__file__).parents[2] / "intents/support/tickets.csv"  # model-labelled


def tickets(count, seed=0):
    """Cases, each with three words of its team and two of its own."""
    chance = random.Random(seed)
    for n in range(count):
        team = list(WORDS)[n % 3]
        own = ("".join(chance.choices("bcdfghjklmnp", k=6)) for _ in range(2))
        yield {"input": " ".join([*chance.sample(WORDS[team], 3), *own]), "expected": team}


def team_of(text):
    return max(WORDS, key=lambda team: sum(word in text for word in WORDS[team]))


def vector(text):
    counts = [0.0] * 128
    for word in re.findall(r"\w+", text.lower()):
        counts[zlib.crc32(word.encode()) % 128] += 1
    return counts


def scored(value, chance):
    """A reply whose punctuation the model found very unlikely, as under a grammar."""
    tokens = [('{"value": "', -11.0), (value, math.log(chance)), ('"}', -9.0)]
    logprobs = tuple(Token(text.encode(), logprob) for text, logprob in tokens)
    return Reply("".join(text for text, _ in tokens), "stop", 100, 10, logprobs=logprobs)


def is_hard(text):
    return zlib.crc32(text.encode()) % 3 == 0


def honest(call):
    """Right and sure, but wrong and unsure on a third of the inputs."""
    text = call.turns[call.question_at].text
    wrong = next(team for team in WORDS if team != team_of(text))
    return scored(wrong, 0.4) if is_hard(text) else scored(team_of(text), 0.95)


class Model(ScriptedProvider):
    """`respond` and `refuse_embedding` may be replaced at any time."""

    def __init__(self, respond=honest):
        super().__init__([lambda call: self.respond(call)])
        self.respond = respond
        self.embedded = []  # each call's texts
        self.refuse_embedding = lambda texts: None

    async def embed(self, model, texts):
        self.embedded.append(texts)
        if error := self.refuse_embedding(texts):
            raise error
        return [*map(vector, texts)], 5 * len(texts)


class Told(list):
    tell = list.append

    def step(self, title, total):
        return contextlib.nullcontext(lambda: None)


class School:
    """A project with the one intent `T`."""

    def __init__(self, folder):
        self.folder, self.told = folder, Told()
        self.models = {"default": Model()}
        self.file = folder / "intents/t.learned"
        self.file.parent.mkdir()
        self.keys = {"name": "T", "instruction": "Pick the team.", "shape": TEAM}
        self.settings = {
            "catalog": {"path": str(self.file.parent)},
            "providers": {"default": {"model": "m"}},
            "embeddings": {"provider": "default", "model": "e"},
        }

    @property
    def model(self):
        return self.models["default"]

    def edit(self, **keys):
        self.keys |= keys
        (self.folder / "intents/t.intent.json").write_text(json.dumps(self.keys))

    def runtime(self, **parts):
        return Runtime(validate_settings(self.settings), providers=self.models, **parts)

    async def learn(self, cases, *, sample=None, dry_run=False, validators=None, **learn):
        self.edit(**{"learn": learn} if learn else {})
        file = self.folder / "cases.jsonl"
        file.write_text("\n".join(map(json.dumps, cases)))
        runtime, options = (
            self.runtime(validators=validators),
            Options(self.folder / "kept", sample, 4, dry_run),
        )
        intent = learning.learner(runtime, "T", None)
        report = await learning.learn(runtime, intent, learning.Sources([file]), options, self.told)
        self.calls_to_learn = sum(len(model.calls) for model in self.models.values())
        for model in self.models.values():
            model.calls.clear()
            model.embedded.clear()
        return report

    async def run(self, *texts, **options):
        async with self.runtime() as runtime:
            return [await runtime.run("T", text, **options) for text in texts]

    def problems(self):
        return [problem.message for problem in self.runtime().catalog.problems]
