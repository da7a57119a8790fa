"""Detect, translate if needed, summarise: on one route, and through a crash."""

import asyncio
import random
from collections import Counter

from tests.harness.waiting import wait_for

STEPS = [
    {"id": "language", "intent": "Language"},
    {"id": "english", "intent": "Translate", "when": "steps.language != 'en'"},
    {"id": "summary", "intent": "Summary", "input": "'sum up ' ~ (steps.english or input)"},
]


def digests(rig, provider):
    """Gives the calls, by their intents."""
    asked, chance = Counter(), random.Random(0)

    async def respond(text, body):
        asked[task := body["messages"][0]["content"]] += 1
        await asyncio.sleep(chance.random() / 20)
        return {"Language": text[:2], "Translate": f"en{text[2:]}", "Summary": text[7:]}[task]

    provider.respond = respond
    for step in STEPS:
        rig.intent(step["intent"], instruction=step["intent"])
    rig.intent("Digest", instruction="", steps=STEPS)
    rig.configure(journal=True, data_dir="data")
    return asked


def test_one_document_each_in_key_order_and_a_kill_repeats_only_the_open_call(
    delivery, rig, provider
):
    asked = digests(rig, provider)
    texts = [f"{'de' if n % 3 else 'en'} {n}" for n in range(30)]
    held = ["sum up en 1", "sum up en 20"]
    provider.hold(*held)
    worker = rig.start()
    rig.send(*texts, intent="Digest", key=lambda text: f"k{int(text[3:]) % 4}")
    wait_for(lambda: worker.metric("intent_steps_total", intent="Summary") == 28, "the third steps")
    wait_for(lambda: all(provider.calls[text] for text in held), "the held calls")
    assert worker.metric("intent_model_calls_total", intent="Translate") == 20
    assert not worker.metric("intent_model_calls_total", intent="Digest")
    wait_for(lambda: rig.topics.lag(rig.group, rig.requests) < 30, "a commit")
    worker.kill()
    provider.release()
    rig.start()
    rig.drained()

    records = rig.records(30)
    ids = [record.document["id"] for record in records]
    assert sorted(ids if delivery == "exactly_once" else set(ids)) == sorted(texts)
    for key in range(4):
        own = [int(id[3:]) for id in dict.fromkeys(ids) if int(id[3:]) % 4 == key]
        assert own == sorted(own)
    for document in (record.document for record in records):
        calls = 3 if document["id"].startswith("de") else 2
        assert document["value"] == f"en{document['id'][2:]}"
        assert (document["usage"]["model_calls"], document["usage"]["input_tokens"]) == (
            calls,
            100 * calls,
        )
    assert (asked["Language"], asked["Translate"]) == (30, 20)
    assert {text for text, count in provider.calls.items() if "sum" in text and count > 1} == {
        *held
    }
