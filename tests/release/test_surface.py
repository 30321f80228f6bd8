"""Whatever a release offered is still offered. `surface.py` says what is listed."""

import subprocess
import sys

from tests.release.stored import HERE, releases

REQUIRED = " | required"


def breaks(old, new):
    """A fact may be added but not removed. For `required` it is the other way round, unless its owner is new too."""
    removed = [f"removed: {fact}" for fact in old - new if not fact.endswith(REQUIRED)]
    demands = [fact for fact in new - old if fact.endswith(REQUIRED) and fact.rsplit(" | ", 2)[0] in old]
    return sorted(removed + [f"newly required: {fact.removesuffix(REQUIRED)}" for fact in demands])


def listing(release):
    return set((release / "surface.txt").read_text().splitlines())


def test_nothing_that_a_release_offered_is_gone_or_newly_required():
    done = subprocess.run([sys.executable, HERE / "surface.py"], input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    today = set(done.stdout.splitlines())
    found = [f"{each.name}: {fact}" for each in releases("surface.txt") for fact in breaks(listing(each), today)]
    assert not found, "\n".join(found)


def test_a_removed_flag_is_a_break():
    old = listing(HERE / "c6ca73f")
    new = {fact for fact in old if not fact.startswith("command swamr next | --claim")}
    assert "removed: command swamr next | --claim" in breaks(old, new)


def test_a_newly_required_argument_is_a_break_whether_it_is_old_or_new():
    old = listing(HERE / "c6ca73f")
    new = old | {"command swamr init | argument 1 | required", "command swamr next | --pool | required"}
    assert breaks(old, new) == [
        "newly required: command swamr init | argument 1",
        "newly required: command swamr next | --pool",
    ]


def test_additions_and_arguments_that_become_optional_are_no_break():
    old = listing(HERE / "c6ca73f")
    added = {"command swamr next | --pool", "command swamr fly", "command swamr fly | argument 1 | required"}
    assert breaks(old, {fact for fact in old if not fact.endswith(REQUIRED)} | added) == []
