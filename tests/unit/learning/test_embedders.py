"""With the real default model, which the first run downloads."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.learning import Model, tickets
from worker.learning.embedders import LocalEmbedder, ProviderEmbedder, weights_file
from worker.learning.settings import EmbeddingSettings
from worker.providers import ProviderSettings
from worker.providers.gateway import Gateway

MONEY, PARCEL = "I was charged twice and want a refund. ", "The courier has lost my parcel. "


@pytest.fixture(scope="module")
def embedder():
    with ThreadPoolExecutor(1) as threads:
        yield LocalEmbedder(EmbeddingSettings(), threads)


async def test_meaning_counts_and_neighbours_in_a_batch_do_not(embedder):
    (money, same, parcel), _ = await embedder.embed(
        [MONEY, "Please pay back the double billing.", PARCEL * 9]
    )
    assert money @ same > money @ parcel + 0.1
    assert ((await embedder.embed([MONEY])).vectors[0] == money).all()


@pytest.mark.parametrize("times", [300, 30_000])
async def test_a_long_text_is_not_judged_by_its_first_lines(embedder, times):
    (long, money, parcel), _ = await embedder.embed(
        [MONEY * 40 + PARCEL * times, MONEY * 20, PARCEL * 20]
    )
    assert long @ parcel > long @ money + 0.2


async def test_a_provider_gets_all_of_a_long_text_in_windows(school):
    await school.learn(tickets(30), nearest=1)
    await school.run("invoice " * 200 + "parcel courier " * 900)
    windows = school.model.embedded[-1]
    assert len(windows) > 10
    assert max(map(len, windows)) <= 1000
    assert "shipping" in school.model.calls[0].turns[1].text


async def test_a_folder_serves_for_the_same_model_and_for_no_other(school, tmp_path):
    school.settings["embeddings"] = {}
    await school.learn(tickets(30), nearest=1)
    folder = shutil.copytree(weights_file(EmbeddingSettings())[0], tmp_path / "model")
    school.settings["embeddings"] = {"model": str(folder)}
    assert (await school.run("invoice"))[0].success

    vocabulary = (folder / "tokenizer.json").read_text()
    for word in ("parcel", "order", "late", "wrong"):
        vocabulary = vocabulary.replace(f'"{word}"', f'"{word}x0"')
    (folder / "tokenizer.json").write_text(vocabulary)
    assert "another embedding model" in (await school.run("invoice"))[0].failure.summary
    (folder / "tokenizer.json").unlink()
    assert "it needs tokenizer.json" in (await school.run("invoice"))[0].failure.summary


@pytest.mark.parametrize("rate", [{"requests_per_minute": 30}, {"tokens_per_minute": 150}])
async def test_a_providers_embedding_calls_keep_its_rate(rate, jumping_clock):
    model = Model()
    gateway = Gateway({"default": model}, {"default": ProviderSettings(rate=rate)})
    embedder, began = ProviderEmbedder(gateway.target("default", "e"), gateway), time.monotonic()
    for _ in range(11):
        await embedder.embed(["A text of which five tokens are counted, whatever its length."])
    assert time.monotonic() - began == pytest.approx(20, abs=1.1)
    assert gateway.upstreams["default"].in_flight == 0
