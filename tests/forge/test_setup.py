"""Finding the forge, refusing what cannot work, and what swamr writes there. None of this makes a request."""

import pytest

from swamr.config.forge import ForgeConfig
from swamr.errors import SwamrError
from swamr.forge import texts
from swamr.forge.location import Location, location_of
from swamr.pipeline.state import Feedback, PullRequest, Task
from swamr.report.summary import link_to
from tests.swarm.harness import prepare

GITHUB, OWN = "https://api.github.com", "https://git.example.com"


@pytest.mark.parametrize(
    ("remote", "settings", "api"),
    [
        ("git@github.com:o/r.git", {}, GITHUB),
        ("ssh://git@ssh.github.com:443/o/r", {}, GITHUB),
        ("https://me:secret@GitHub.com/o/r.git/", {}, GITHUB),
        ("https://codeberg.org/o/r", {}, "https://codeberg.org/api/v1"),
        (f"{OWN}/o/r.git", {"kind": "github"}, f"{OWN}/api/v3"),
        (f"{OWN}/gitea/o/r.git", {"kind": "gitea"}, f"{OWN}/gitea/api/v1"),
        ("work:o/r.git", {"kind": "gitea", "url": "git.example.com/o/r/"}, f"{OWN}/api/v1"),
        ("work:o/r.git", {"kind": "gitea", "url": f"{OWN}/api/v1"}, f"{OWN}/api/v1"),
    ],
)
def test_a_remote_names_its_forge(monkeypatch, remote, settings, api):
    monkeypatch.setenv("SWAMR_FORGE_TOKEN", " t0ken\n")
    location = location_of(remote, ForgeConfig(**settings))
    assert (location.api, location.repository, location.token) == (api, "o/r", "t0ken")


@pytest.mark.parametrize(
    ("remote", "settings", "said"),
    [
        (f"{OWN}/o/r.git", {}, 'set kind = "github" or "gitea"'),
        ("/srv/o/r.git", {"kind": "gitea"}, "is a folder"),
        (f"{OWN}:port/o/r.git", {"kind": "gitea"}, "no usable host and port"),
        ("https://github.com/r.git", {}, "OWNER/NAME"),
        (f"{OWN}/o/r.git", {"kind": "gitea", "url": "https://me:secret@host"}, "no password"),
        ("git@github.com:o/r.git", {}, "no token for github.com in SWAMR_FORGE_TOKEN or GH_TOKEN"),
    ],
)
def test_a_forge_that_cannot_be_used_is_refused_with_the_fix(remote, settings, said):
    with pytest.raises(SwamrError, match=said):
        location_of(remote, ForgeConfig(**settings))


@pytest.mark.parametrize(
    ("host", "name"),
    [("github.com", "GH_TOKEN"), ("acme.ghe.com", "GH_TOKEN"), ("git.example.com", "GH_ENTERPRISE_TOKEN")],
)
def test_the_token_of_a_companys_own_server_goes_to_no_host_of_githubs(monkeypatch, host, name):
    monkeypatch.setenv("GH_TOKEN", "one")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "other")
    assert location_of(f"git@{host}:o/r.git", ForgeConfig(kind="github")).token_name == name


def test_only_secrets_are_taken_out_of_a_text():
    location = Location("gitea", OWN, "o/r", "SWAMR_FORGE_TOKEN", "t0ken")
    text = "t0ken https://secret@a/ postgres://me:secret@b/ ssh://git@c/o/r"
    assert location.redact(text) == "[token] https://a/ postgres://b/ ssh://git@c/o/r"


def test_without_a_remote_no_agent_starts(project):
    prepare(project, {"A": []})
    assert "git remote add origin URL" in project.swamr("run", "--pr", code=2).stderr
    assert project.task("A")["attempts"] == 0


def test_what_people_add_to_a_description_stays():
    record = PullRequest(branch="b", base="main", mark="abc")
    edited = f"Above\n{texts.body_with('', record, 'Old')}\nBelow"
    assert texts.body_with(edited, record, r"New \1") == edited.replace("Old", r"New \1")


def test_an_agents_summary_mentions_nobody_and_closes_nothing():
    feedback = Feedback(kind="review", keys=[], about="the review", task="A", commit="c")
    record = PullRequest(branch="b", base="main", mark="abc", feedback=[feedback])
    task = Task(description="", status="completed", summary="@team Closes #5\n/merge\n<!-- swamr end -->")
    answer = texts.answer(record, feedback, task, "c0ffee")
    assert [words for words in ("@team", "#5", "\n/merge", "<!-- swamr end") if words in answer] == []


def test_only_a_web_address_becomes_a_link():
    urls = ["https://github.com/o/r/pull/1", "javascript:alert(1)", "https://x/) [y](z"]
    links = [link_to(PullRequest(branch="b", base="main", mark="m", number=1, url=url)) for url in urls]
    assert [link and link.url for link in links] == [urls[0], None, None]
