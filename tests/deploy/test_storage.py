"""Attachments in a bucket of SeaweedFS."""

import json

import pytest

from tests.harness.pdfs import HERE, STARTER
from tests.harness.s3 import KEYS, S3Server
from tests.harness.waiting import wait_for
from tests.unit.runtime.harness import codes, run
from worker.doctor.storage import try_documents
from worker.documents.settings import StorageSettings

RIGHT = {"invoice_number": "INV-20417", "total_due": 1312.8}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    for name, value in KEYS.items():  # with keys, the library asks no metadata service
        monkeypatch.setenv(name, value)
    return server


def pointer(url, media_type="application/pdf"):
    return {"attachments": [{"media_type": media_type, "url": url}]}


def test_an_invoice_in_a_bucket_is_cited_and_waits_while_the_bucket_is_away(rig, provider, s3):
    (rig.folder / "intents/i.intent.yaml").write_text((STARTER / "extract.intent.yaml").read_text())
    rig.configure(storage={"invoices": s3.entry})
    wrong = {"number": {"invoice_number": "INV-20471"}, "total": {"total_due": 1321.8}}
    provider.respond = lambda text, _: RIGHT | wrong.get(text.split()[0], {})
    files = {"office": STARTER / "pumps.pdf", "browser": HERE / "pumps-by-chromium.pdf"}
    urls = {name: s3.put(f"in/{name} #1.pdf", path.read_bytes()) for name, path in files.items()}
    worker = rig.start()
    for name in (*files, *wrong):
        rig.send(name, intent="Invoices.Extract", **pointer(urls.get(name, urls["office"])))
    documents = rig.documents(4)
    for name in files:
        cited = [(one["page"], one["text"]) for one in documents[name]["citations"]]
        assert cited == [(1, "INV-20417"), (2, "1,312.80")]
    assert {documents[name]["failure"]["reason"] for name in wrong} == {"attempts_exhausted"}

    cases = rig.folder / "cases.csv"
    assert rig.command("redrive", "--to-cases", cases).returncode == 0
    provider.respond = lambda *_: RIGHT
    report = json.loads(rig.command("eval", "Invoices.Extract", "--cases", cases, "--json").stdout)
    assert report["versions"][0]["accepted"]["count"] == 2

    with s3.unreachable():
        rig.send("later", intent="Invoices.Extract", **pointer(urls["office"]))
        wait_for(lambda: worker.metric("intent_storage_up") == 0, "the outage")
    assert rig.documents(5)["later"]["success"]
    assert worker.metric("intent_storage_up") == 1
    assert "office" not in json.dumps(worker.events("storage_away"))


@pytest.mark.parametrize(
    ("name", "entry", "code"),
    [
        ("in/a%20b+%25%C3%A9.txt", {}, None),
        ("in/none.txt", {}, "attachment_missing"),
        ("in/a b+%é.txt", {"max_bytes": 3}, "attachment_too_large"),
        ("in/../inbox/secret.txt", {}, "attachment_not_allowed"),
        ("inbox/secret.txt", {}, "attachment_not_allowed"),
    ],
)
async def test_a_pointer_reads_its_own_file_or_says_why_not(s3, name, entry, code):
    s3.put("in/a b+%é.txt", b"bay 4")
    s3.put("inbox/secret.txt", b"bay 5")
    request = pointer(f"s3://invoices/{name}", "text/plain")
    result, calls = await run([{"bay": 4}], {"storage": {"s": s3.entry | entry}}, request=request)
    assert codes(result) == [("request", code)] * bool(code)
    assert [call.turns[0].text[-5:] for call in calls] == ["bay 4"] * (not code)


async def test_the_endpoint_may_come_from_the_environment(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    request = pointer(s3.put("in/c.txt", b"bay 4"), "text/plain")
    result, _ = await run(
        [{"bay": 4}], {"storage": {"s": {"url": s3.entry["url"]}}}, request=request
    )
    assert result.success


@pytest.mark.parametrize(
    ("url", "secret", "words"),
    [
        ("s3://invoices/", None, "a file in it opened"),
        ("s3://nowhere/", None, "NoSuchBucket"),
        ("s3://invoices/", "wrong", "SignatureDoesNotMatch"),
    ],
)
async def test_a_wrong_setting_is_found_by_doctor_and_is_not_the_requests_fault(
    s3, monkeypatch, url, secret, words
):
    if secret:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    entry = s3.entry | {"url": url}
    finding, _ = [one async for one in try_documents({"s": StorageSettings(**entry)}, [])]
    assert words in finding.message
    result, _ = await run(
        [{"bay": 4}], {"storage": {"s": entry}}, request=pointer(f"{url}ready", "text/plain")
    )
    assert codes(result) == [("provider", "outage")] * (finding.status == "fail")
