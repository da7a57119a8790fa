import os

import pytest

from worker.app.settings import validate_settings
from worker.documents.errors import DocumentError
from worker.documents.pointers import read_pointer
from worker.documents.settings import StorageSettings
from worker.documents.storage import Storage
from worker.errors import ConfigError


def below(url, folder="s3://invoices/in/"):
    try:
        return read_pointer(url).below(read_pointer(folder, is_folder=True))
    except ValueError:
        return ()


@pytest.mark.parametrize("folder", ["s3://invoices/in/", "s3://invoices/in"])
@pytest.mark.parametrize(
    "url",
    [
        "s3://invoices/in/../secret.pdf",
        "s3://invoices/in/a/../../secret.pdf",
        "s3://invoices/in/%2e%2e/secret.pdf",
        "s3://invoices/in/%252e%252E/secret.pdf",
        "s3://invoices/in%2F..%2Fsecret.pdf",
        "s3://invoices/in/..\\secret.pdf",
        "s3://invoices/in//secret.pdf",
        "s3://invoices/in/a.pdf%00",
        "s3://invoices/inbox/a.pdf",
        "s3://invoices/IN/a.pdf",
        "s3://invoices-old/in/a.pdf",
        "s3://invoices@other/in/a.pdf",
        "s3://invoices/in/",
        "s3://invoices/in",
        "gs://invoices/in/a.pdf",
        "file:///invoices/in/a.pdf",
        "ftp://invoices/in/a.pdf",
        f"s3://invoices/in/{'x' * 1024}",
    ],
    ids=lambda url: url[:40],
)
def test_a_pointer_that_leads_elsewhere_is_below_no_folder(url, folder):
    assert not below(url, folder)


@pytest.mark.parametrize(
    ("url", "names"),
    [
        ("S3://invoices/in/2027/a.pdf", ("2027", "a.pdf")),
        ("s3://invoices/in/a b.pdf", ("a b.pdf",)),
        ("s3://invoices/in/a%20b+%C3%A9.pdf", ("a b+é.pdf",)),
        ("s3://invoices/in/50% off #2?.pdf", ("50% off #2?.pdf",)),
        ("s3://invoices/in/a%2520b..pdf", ("a%20b..pdf",)),
    ],
)
def test_escapes_are_decoded_once(url, names):
    assert below(url) == names


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"url": "/data/in"}, "must start with one of s3://"),
        ({"url": "https://host/in"}, "must start with one of s3://"),
        ({"url": "file://data/in"}, "as in file:///data/in/"),
        ({"url": "s3:///in"}, "a bucket's name"),
        ({"url": "s3://b/in/*.pdf"}, r"leave the \* out"),
        ({"url": "gs://b", "region": "x"}, "only an s3:// url has a region"),
    ],
)
def test_an_entry_that_cannot_work_is_refused_with_the_configuration(entry, words):
    with pytest.raises(ConfigError, match=words):
        validate_settings({"providers": {"default": {"model": "m"}}, "storage": {"in": entry}})


@pytest.fixture
def storage(tmp_path):
    for name in ("in/deep/a.txt", "secret/a.txt"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "in/out").symlink_to(tmp_path / "secret")
    (tmp_path / "in/b.txt").symlink_to("../secret/a.txt")
    (tmp_path / "in/none.txt").symlink_to("../secret/none.txt")
    (tmp_path / "in/inside.txt").symlink_to("deep/a.txt")
    (tmp_path / "in/loop").symlink_to("loop")
    os.mkfifo(tmp_path / "in/pipe")
    return Storage({"in": StorageSettings(url=(tmp_path / "in").as_uri())})


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *((name, "not_allowed") for name in ("out/a.txt", "b.txt", "none.txt")),
        *(
            (name, "missing")
            for name in ("no.txt", "deep", "deep/a.txt/x", "pipe", "loop", "x" * 300)
        ),
    ],
    ids=lambda given: given[:12],
)
async def test_only_a_plain_file_inside_the_folder_is_read(storage, tmp_path, name, fault):
    with pytest.raises(DocumentError) as raised:
        await storage.find(f"file://{tmp_path}/in/{name}").read(100)
    assert raised.value.fault == fault


async def test_a_link_that_stays_inside_is_followed(storage, tmp_path):
    assert await storage.find(f"file://{tmp_path}/in/inside.txt").read(100) == b"in/deep/a.txt"


def test_the_deepest_entry_has_the_say():
    entries = {"all": "file:///data", "big": "file:///data/big"}
    storage = Storage({name: StorageSettings(url=url) for name, url in entries.items()})
    assert storage.find("file:///data/big/a").entry.name == "big"
    assert storage.find("file:///data/bigger/a").entry.name == "all"
