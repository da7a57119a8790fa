import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.harness.vendors import KEY, StandIn
from worker.providers.vendors import VENDORS


def test_the_starter_passes_check(cli):
    made = cli("init", "my app")
    assert made.code == 0
    assert "my app/intents/orders/extract.intent.yaml" in made.out.splitlines()
    assert made.err == "Next: cd 'my app' && intent-worker check\n"
    checked = cli("check", "--config", "my app/config/worker.yaml")
    assert (checked.code, checked.err) == (0, "8 intents loaded, no problems.\n")


def test_one_file_in_the_way_means_nothing_is_written(cli):
    mine = Path("intents/support/route.intent.yaml")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    ran = cli("init", ".")
    assert (ran.code, ran.err) == (2, f"{mine} is already there, so nothing was written.\n")
    assert mine.read_text() == "mine"
    assert not Path("config").exists()


def test_a_file_in_place_of_the_folder_is_named(cli):
    Path("taken").touch()
    ran = cli("init", "taken")
    assert (ran.code, ran.err) == (2, "taken/config cannot be written: Not a directory.\n")


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_configuration_for_a_vendor_runs_once_its_blanks_are_filled(cli, monkeypatch, vendor):
    made = cli("init", ".", "--provider", vendor)
    assert made.err.endswith("intent-worker doctor\n")
    checked = cli("check")
    assert (checked.code, "Note: fill in" in checked.err) == (0, "fill in" in made.err)
    path = Path("config/worker.yaml")
    config = yaml.safe_load(path.read_text())
    written = config["providers"]["default"]
    for asked in re.findall(r"YOUR_\w+|\w+_KEY|AWS_\w+", str(written)):
        assert asked in made.err
    if written.pop("auth", None):  # which has tests of its own
        written["api_key_env"] = "KEY"
    monkeypatch.setenv(written.setdefault("api_key_env", "KEY"), KEY)
    answer = {"contact": "Kim", "sku": "B-2040", "quantity": 12}
    with StandIn(vendor, answer, kind=VENDORS[vendor].kind) as server:
        address = urlsplit(written["base_url"].replace("YOUR_PROJECT", "p"))
        written["base_url"] = server.origin + address.path
        path.write_text(yaml.safe_dump(config))
        ran = cli("run", "Orders.Extract", "Please send 12 of B-2040. Kim", "--json")
    assert (json.loads(ran.out)["value"], server.refused) == (answer, [])


def test_an_unknown_vendor_is_named_and_nothing_is_written(cli):
    ran = cli("init", ".", "--provider", "grok")
    assert (ran.code, ran.err) == (2, "There is no vendor 'grok'. Did you mean 'groq'?\n")
    assert not Path("config").exists()
