import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from swamr.attempt.model import AttemptResult
from swamr.errors import SwamrError
from swamr.files import MIB
from swamr.temporal import transfers
from swamr.temporal.bundle import GitTransport
from swamr.workspace.git import Git, GitError
from swamr.workspace.repository import Repository
from tests.support import wait_for


def transport(folder, remote):
    folder.mkdir()
    Git(folder)("init", "-q")
    return GitTransport(Repository(Git(folder), folder, folder / ".git", folder / ".git"), str(remote))


@pytest.fixture
def remote(tmp_path):
    Git(tmp_path)("init", "-q", "--bare", "remote.git")
    return tmp_path / "remote.git"


def on_each_push(remote, script):
    hook = remote / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def send(sender, name, **files):
    return sender.send(f"refs/swamr/{name}", AttemptResult(kind="setup", message=str(name)), [], files)


@pytest.mark.parametrize("text", ["main", "--help", "abc123"])
def test_only_a_whole_hash_names_an_bundle(tmp_path, remote, text):
    with pytest.raises(SwamrError, match="for a commit's hash"):
        transport(tmp_path / "a", remote).open(text, {})


def test_bundles_sent_together_share_pushes_and_all_arrive(tmp_path, remote):
    sender, receiver = transport(tmp_path / "a", remote), transport(tmp_path / "b", remote)
    on_each_push(remote, "echo >> pushes; sleep 0.5")
    with ThreadPoolExecutor(12) as pool:
        commits = list(pool.map(lambda number: send(sender, number), range(12)))
        list(pool.map(lambda number: receiver.fetch(f"refs/swamr/{number}"), range(12)))
    assert (remote / "pushes").read_text().count("\n") < 12
    messages = [AttemptResult.model_validate_json(receiver.open(commit, {})).message for commit in commits]
    assert messages == [str(number) for number in range(12)]


def test_a_refused_ref_fails_no_other_in_its_batch(tmp_path, remote, monkeypatch):
    monkeypatch.setattr(transfers, "_PAUSES", ())
    sender = transport(tmp_path / "a", remote)
    on_each_push(remote, "touch busy; sleep 0.5; ! grep -q refs/swamr/bad")
    with ThreadPoolExecutor(4) as pool:
        pool.submit(send, sender, "first")
        wait_for((remote / "busy").exists)
        sent = {name: pool.submit(send, sender, name) for name in ("x", "bad", "y")}
    assert isinstance(sent["bad"].exception(), GitError)
    assert sent["x"].result() != sent["y"].result()
    assert sender.refs("refs/swamr/") == ["refs/swamr/first", "refs/swamr/x", "refs/swamr/y"]


def test_a_hung_push_does_not_hold_up_the_next(tmp_path, remote):
    sender = transport(tmp_path / "a", remote)
    on_each_push(remote, "if grep -q hung; then mkdir busy; while test -d busy; do sleep 0.1; done; fi")
    with ThreadPoolExecutor(2) as pool:
        hung = pool.submit(send, sender, "hung")
        wait_for((remote / "busy").exists)
        try:
            wait_for(pool.submit(send, sender, "next").done)
            assert sender.refs("refs/swamr/") == ["refs/swamr/next"]
        finally:
            shutil.rmtree(remote / "busy")
    assert hung.result()


@pytest.mark.slow
def test_a_large_bundle_shares_no_push(tmp_path, remote):
    sender = transport(tmp_path / "a", remote)
    (tmp_path / "log").write_bytes(bytes(5 * MIB))
    on_each_push(remote, "cut -d' ' -f3 | xargs >> pushes; sleep 1")
    with ThreadPoolExecutor(3) as pool:
        pool.submit(send, sender, "first")
        wait_for((remote / "pushes").exists)
        pool.submit(send, sender, "large", log=tmp_path / "log")
        pool.submit(send, sender, "small")
    pushes = (remote / "pushes").read_text().splitlines()
    assert sorted(pushes) == [f"refs/swamr/{name}" for name in ("first", "large", "small")]
