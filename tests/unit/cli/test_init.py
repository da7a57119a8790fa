from pathlib import Path


def test_the_starter_passes_check(cli):
    made = cli("init", "my app")
    assert made.code == 0
    assert "my app/intents/orders/extract.intent.yaml" in made.out.splitlines()
    assert made.err == "Next: cd 'my app' && intent-worker check\n"
    checked = cli("check", "--config", "my app/config/worker.yaml")
    assert (checked.code, checked.err) == (0, "4 intents loaded, no problems.\n")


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
