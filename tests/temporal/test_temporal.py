import json
import os
import shutil
import signal
from collections import Counter

import pytest

from tests.inbox.harness import Box
from tests.support import require, table, wait_for
from tests.temporal.cluster import TEMPORAL, Cluster, free_port

ONE = table("A | First | —")


@pytest.fixture
def cluster(tmp_path, project):
    require(TEMPORAL.exists(), "Temporal's development server is not installed")
    made = Cluster(tmp_path / "machines")
    try:
        made.start_server()
        yield made
    finally:
        project.end_processes()
        made.close()


def landed(project):
    return Counter(project.git("log", "--format=%(trailers:key=Swamr-Task,valueonly)", "main").split())


def test_temporal_being_down_is_said_before_anything_starts(project):
    project.init(ONE).commit()
    address = f"127.0.0.1:{free_port()}"
    done = project.swamr("run", "--temporal", address, "--remote", project.path, code=2)
    assert f"cannot use Temporal at {address}" in done.stderr
    assert (
        "--remote cannot be read" in project.swamr("run", "--temporal", address, "--remote", "nowhere", code=2).stderr
    )
    assert "go together" in project.swamr("run", "--temporal", address, code=2).stderr
    assert project.task("A")["attempts"] == 0


@pytest.mark.external
def test_sixty_tasks_land_once_each_through_three_kinds_of_crash(project, cluster, tmp_path):
    rows = [f"T{n} | Task {n} | {f'T{n - 10}' if n > 10 else '—'}" for n in range(1, 61)]
    config = '[run]\nmax_attempts = 1\nworker_timeout_seconds = 10\n[qa]\ncommands = ["test -f $SWAMR_TASK_ID.txt"]'
    project.init(table(*rows), config).commit()
    project.git("push", "-q", str(cluster.remote), "main", "main:task/T1")
    start, starts = project.git("rev-parse", "main"), tmp_path / "starts"
    starts.touch()
    # Each crash comes while six chosen agents are held at work, so it does not matter how fast the others are.
    first, second, third = ([f"T{n}" for n in range(low, low + 6)] for low in (11, 31, 51))
    for task_id in first + second + third:
        (tmp_path / f"hold-{task_id}").touch()
    agent = f"""
        sleep 0.5; echo "$SWAMR_TASK_ID $SWAMR_ATTEMPT $WORKER" >> {starts}
        while test -f {tmp_path}/hold-$SWAMR_TASK_ID; do sleep 0.1; done
        echo $WORKER > $SWAMR_TASK_ID.txt
    """
    workers = {name: cluster.worker(name, agent) for name in ("one", "two", "three")}
    run = ("run", "--concurrency", 6, *cluster.options)

    def begun():
        return [tuple(line.split()) for line in starts.read_text().splitlines()]

    def at_work(task_ids):
        """Wait until an agent has begun the current attempt of each task, and return their lines of `starts`."""

        def all_begun():
            tasks = project.state["tasks"]
            current = {(id_, str(tasks[id_]["attempts"])) for id_ in task_ids if tasks[id_]["status"] == "in_progress"}
            found = [each for each in begun() if each[:2] in current]
            return found if len(found) == len(task_ids) else None

        return wait_for(all_begun, 180)

    def let_go(task_ids):
        for task_id in task_ids:
            (tmp_path / f"hold-{task_id}").unlink()

    coordinator = project.start(*run)
    lost = [task_id for task_id, _, worker in at_work(first) if worker == "one"]
    workers["one"].kill()
    workers["one"].wait()
    restarted = cluster.worker("one", agent)
    let_go(first)
    assert lost and "left behind" in restarted.output.read_text()

    survivors = at_work(second)
    coordinator.kill()
    coordinator.wait()
    let_go(second)
    coordinator = project.start(*run)

    at_work(third)
    cluster.kill_server()
    wait_for(lambda: "does not answer" in coordinator.output.read_text())
    let_go(third)
    cluster.start_server()

    assert coordinator.wait(240) == 0, coordinator.output.read_text()
    assert landed(project) == dict.fromkeys((f"T{n}" for n in range(1, 61)), 1)
    assert len(list(project.path.glob("T*.txt"))) == 60
    assert max(Counter(each[:2] for each in begun()).values()) == 1
    assert all(project.task(task_id)["attempts"] == int(attempt) for task_id, attempt, _ in survivors)
    assert all("worker was lost" in project.task(task_id)["history"][0]["note"] for task_id in lost)
    assert {worker for *_, worker in begun()} == set(workers)
    assert cluster.refs() == ["refs/heads/main", "refs/heads/task/T1"]
    assert project.git("--git-dir", str(cluster.remote), "rev-parse", "main", "task/T1").split() == [start] * 2
    project.git("fsck", "--strict")


@pytest.mark.external
def test_work_feedback_logs_and_outputs_travel_and_keys_do_not(project, cluster, tmp_path):
    rows = ["A | First | — | | `test -f second`", "B | Fixed | A | `cp first copy` |"]
    plan = table(*rows, columns="ID | Task | Depends On | Run | Verify")
    project.init(plan, '[agent]\ncommand = ["coordinators-own"]\nenv = {KEY = "coordinators-secret"}').commit()
    agent = f"""
        if grep -q "test -f second. exited"; then test -f first && touch second; exit; fi
        echo "key=$KEY" > first; echo thinking aloud
        mkdir "$SWAMR_AGENT_DIR/outputs"; head -c 5000000 /dev/urandom > "$SWAMR_AGENT_DIR/outputs/big"
        until test -f {tmp_path}/go; do sleep 0.1; done
    """
    coordinator = project.start("run", *cluster.options)
    wait_for(lambda: "no worker serves the executor agent" in coordinator.output.read_text())
    assert "no worker serves" in project.swamr("doctor", "--temporal", cluster.address, code=1).stdout
    cluster.worker("one", agent, settings='env = {KEY = "workers"}')
    wait_for(lambda: "thinking aloud" in project.swamr("logs", "A", code=None).stdout)
    assert "served by" in project.swamr("doctor", "--temporal", cluster.address).stdout
    (tmp_path / "go").touch()
    assert coordinator.wait(120) == 0, coordinator.output.read_text()
    assert project.read("copy") == "key=workers\n"
    assert (project.path / "swamr/.local/tasks/A/.agent/outputs/big").stat().st_size == 5_000_000
    first = project.task("A")["history"][0]
    assert first["note"].endswith(str(project.path / "swamr/.local/tasks/A/attempt-1.log"))
    assert len(cluster.cli("workflow", "show", "-w", f"swamr-{first['id']}", "-o", "json").stdout) in range(
        1000, 30_000
    )


@pytest.mark.external
def test_a_late_result_from_a_worker_that_was_cut_off_is_refused(project, cluster, tmp_path):
    project.init(ONE, "[run]\nmax_attempts = 1\nworker_timeout_seconds = 5").commit()
    agent = f"touch {tmp_path}/$WORKER.began; until test -f {tmp_path}/$WORKER.go; do sleep 0.1; done; echo $WORKER > a"
    slow = cluster.worker("slow", agent, slots=1)
    coordinator = project.start("run", *cluster.options)
    wait_for((tmp_path / "slow.began").exists)
    slow.send_signal(signal.SIGSTOP)
    try:
        cluster.worker("quick", agent, slots=1)
        wait_for((tmp_path / "quick.began").exists, 120)
        (tmp_path / "slow.go").touch()
        wait_for(lambda: list(cluster.machines.path.glob("slow/workspaces/*/a")))
    finally:
        slow.send_signal(signal.SIGCONT)
    wait_for(lambda: any(word in slow.output.read_text() for word in ("A passed", "cut off")))
    (tmp_path / "quick.go").touch()
    assert coordinator.wait(120) == 0, coordinator.output.read_text()
    assert (project.read("a"), landed(project), cluster.refs()) == ("quick\n", {"A": 1}, [])


@pytest.mark.external
def test_stopping_cancels_the_remote_attempt_and_keeps_its_work(project, cluster, tmp_path):
    project.init(ONE, "[run]\nmax_attempts = 1\n[executors.builder]\n").commit()
    agent = f"if test -f half; then touch whole; else touch half {tmp_path}/began; sleep 600; fi"
    cluster.worker("one", agent, table="executors.builder")
    coordinator = project.start("run", *cluster.options)
    wait_for((tmp_path / "began").exists)
    project.swamr("stop", "--now")
    assert coordinator.wait() == 1
    assert project.git("ls-tree", "--name-only", "task/A", "half") == "half"
    project.swamr("run", *cluster.options)
    assert project.task("A")["output_files"] == ["half", "whole"]


@pytest.mark.external
def test_delegated_children_run_on_workers(project, cluster):
    wish = {"writeScopes": [{"childId": "a", "paths": ["a"]}]}
    project.write("tasks.json", json.dumps([{"id": "P", "task": "Build", "delegation": wish}]))
    project.commit()
    agent = """
        if test -f a; then cp a joined
        elif test -f base; then cp base a
        else echo base > base; echo '{"children": [{"id": "a", "task": "Part"}]}' > "$SWAMR_AGENT_DIR/result.json"; fi
    """
    cluster.worker("one", agent, settings="max_children = 1")
    project.swamr("run", "tasks.json", *cluster.options)
    assert (project.read("joined"), landed(project)) == ("base\n", {"P": 1})


@pytest.mark.external
def test_a_dropped_item_travels_whole_and_its_outputs_come_back(project, cluster, tmp_path):
    box = Box(project).set_up()
    name = "-a b\n日本語"
    (item := box.inbox / "order").mkdir()
    (item / "void").mkdir()
    (item / name).write_bytes(data := bytes(range(256)) * 12_000)
    (item / "link").symlink_to(name)
    agent = """
        set -e; test -d "$ALLUVIUM_TASK_DIR/void"; cp "$ALLUVIUM_TASK_DIR/link" "$ALLUVIUM_AGENT_DIR/outputs/copy"
        echo {} >> "$ALLUVIUM_AGENT_DIR/effects/ledger.jsonl"
        cp "$ALLUVIUM_TASK_DIR/answer" . || echo "Which account?" > "$ALLUVIUM_AGENT_DIR/needs_human.md"
    """
    cluster.worker("one", agent)
    project.swamr("daemon", "--once", *cluster.options, code=1)
    folder = box.only("needs_human")
    assert "Which account?" in box.reason(folder)
    (folder / "answer").write_text("4200")
    box.move_back(folder)
    project.swamr("daemon", "--once", *cluster.options)
    folder = box.only("done")
    assert (folder / ".agent/outputs/copy").read_bytes() == (folder / name).read_bytes() == data
    assert (folder / ".agent/effects/ledger.jsonl").read_text() == "{}\n{}\n"
    assert (folder / "link").is_symlink()
    assert (project.read("answer"), landed(project), cluster.refs()) == ("4200", {folder.name: 1}, [])


@pytest.mark.external
def test_a_dropped_item_waits_for_a_person_only_if_a_worker_may_have_acted_on_it(project, cluster, tmp_path):
    box = Box(project).set_up(config="[run]\nworker_timeout_seconds = 5")
    box.put("job")
    daemon = project.start("daemon", *cluster.options)
    wait_for(lambda: "no worker serves" in daemon.output.read_text())
    daemon.send_signal(signal.SIGINT)
    assert daemon.wait(60) == 0
    box.only("running")

    worker = cluster.worker("one", f"touch {tmp_path}/began; until test -f {tmp_path}/go; do sleep 0.1; done")
    daemon = project.start("daemon", "--once", *cluster.options)
    wait_for((tmp_path / "began").exists)
    worker.kill()
    (tmp_path / "go").touch()
    assert daemon.wait(60) == 1
    assert "never came back" in box.reason(box.only("needs_human"))


@pytest.mark.external
def test_sigterm_lets_a_worker_finish_and_other_signals_hand_its_work_on(project, cluster, tmp_path):
    project.init(ONE, "[run]\nmax_attempts = 1").commit()
    agent = f"touch $WORKER {tmp_path}/$WORKER.began; until test -f {tmp_path}/go; do sleep 0.1; done"
    coordinator = project.start("run", *cluster.options)
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        worker = cluster.worker(number.name, agent)
        wait_for((tmp_path / f"{number.name}.began").exists)
        os.killpg(worker.pid, number)
        if number == signal.SIGTERM:
            wait_for(lambda output=worker.output: "Finishing 1" in output.read_text())
            (tmp_path / "go").touch()
        assert worker.wait(60) == 0, worker.output.read_text()
    assert coordinator.wait(60) == 0, coordinator.output.read_text()
    assert project.task("A")["output_files"] == ["SIGHUP", "SIGINT", "SIGTERM"]


@pytest.mark.external
def test_temporals_namespace_is_followed_and_a_workdir_has_one_worker(project, cluster):
    project.init(ONE).commit()
    team = {"TEMPORAL_NAMESPACE": "team"}
    cluster.worker("one", "touch a", env=team)
    twin = cluster.machines.swamr("worker", *cluster.options, "--config", "one.toml", "--workdir", "one", code=5)
    assert "its own --workdir" in twin.stderr
    assert "agent in the namespace default" in project.swamr("doctor", "--temporal", cluster.address, code=1).stdout
    wrong = project.swamr("run", *cluster.options, env={"TEMPORAL_NAMESPACE": "taem"}, code=2)
    assert "taem is not found; correct TEMPORAL_NAMESPACE" in wrong.stderr
    project.swamr("run", *cluster.options, env=team)
    assert landed(project) == {"A": 1}


@pytest.mark.parametrize("name", ["attempts", "workspaces", "worktrees"])
def test_a_worker_refuses_a_workdir_whose_files_it_would_delete(project, name):
    mine = project.write(f"{name}/mine", "precious")
    options = ("--temporal", f"127.0.0.1:{free_port()}", "--remote", project.path, "--workdir", ".")
    project.commit()
    done = project.swamr("worker", *options, "--config", project.write("worker.toml", ""), code=2)
    assert "a folder of its own" in done.stderr and mine.read_text() == "precious"


@pytest.mark.external
def test_a_worker_with_another_remote_says_so_and_uses_no_attempt(project, cluster):
    project.init(ONE, "[run]\nmax_setup_failures = 1").commit()
    cluster.worker("one", "touch a")
    project.swamr("run", "--temporal", cluster.address, "--remote", project.path, code=1)
    task = project.task("A")
    assert task["blocked_on"] == "setup" and "Its worker could not make the attempt" in task["blocked_reason"]
    assert "the same --remote" in task["blocked_reason"]


@pytest.mark.external
def test_a_workers_agent_can_read_a_plan_and_files_that_were_never_committed(project, cluster):
    project.commit()
    project.write("../rules.md", "No tabs\n")
    project.init("Never add a dependency.\n\n- [ ] A1: First\n", '[plan]\ncontext = ["../rules.md"]')
    agent = r"""
        sed -n 's/^- \(\/.*md\)$/\1/p; s/^This task is at \([^:]*\):.*/\1/p' "$SWAMR_PROMPT_FILE" > names
        xargs cat < names > read.txt
        echo '{"notes": ["Set PORT"]}' > "$SWAMR_AGENT_DIR/result.json"
    """
    cluster.worker("one", agent)
    project.swamr("run", *cluster.options)
    assert project.read("read.txt") == project.read("plan.md") + "No tabs\n"
    assert all(name.startswith(str(cluster.machines.path)) for name in project.read("names").split())
    assert project.task("A1")["agent_notes"] == ["Set PORT"]


@pytest.mark.external
def test_work_is_stacked_on_workers_and_checked_again_there_when_its_base_is_sent_back(project, cluster, tmp_path):
    calls, go = tmp_path / "calls", tmp_path / "go"
    config = f"""
        [qa]
        commands = ["echo qa-$SWAMR_TASK_ID-$WORKER >> {calls}"]
        [integration]
        commands = ["test ! -e bad || {{ until [ -e {go} ]; do sleep 0.05; done; false; }}"]
    """
    project.init(table("A | First | —", "B | Second | A"), config).commit()
    agent = f"""
        echo $SWAMR_TASK_ID >> {calls}; touch $SWAMR_TASK_ID.txt
        case $SWAMR_TASK_ID$SWAMR_ATTEMPT in A1) touch bad;; A2) rm bad;; B*) test -e A.txt;; esac
    """
    cluster.worker("one", agent)
    runner = project.start("run", *cluster.options)
    wait_for(lambda: project.task("B")["status"] == "integrating")
    go.touch()
    assert runner.wait() == 0, runner.output.read_text()
    assert calls.read_text().split() == ["A", "qa-A-one", "B", "qa-B-one", "A", "qa-A-one", "qa-B-one"]
    assert project.git("log", "-2", "--format=", "--name-only").split() == ["B.txt", "A.txt"]


@pytest.mark.external
@pytest.mark.parametrize("coordinator", ["alive", "killed"])
def test_words_reach_an_agent_on_a_worker_which_goes_on_with_its_work(project, cluster, tmp_path, coordinator):
    project.init(ONE, "[run]\nmax_attempts = 1").commit()
    agent = f"""
        echo '{{"session_id": "talk-1"}}' > "$SWAMR_AGENT_DIR/usage.json"
        echo "[$SWAMR_SESSION]" >> half.txt
        grep -o 'Use blue' > colour.txt || {{ touch {tmp_path}/reached; sleep 600; }}
    """
    cluster.worker("one", agent)
    run = project.start("run", *cluster.options)
    wait_for((tmp_path / "reached").exists)
    if coordinator == "killed":
        run.kill()
        run.wait()
    project.swamr("answer", "A", "Use blue")
    if coordinator == "killed":
        run = project.start("run", *cluster.options)
    assert run.wait() == 0, run.output.read_text()
    assert (project.read("colour.txt"), project.read("half.txt").split()) == ("Use blue\n", ["[]", "[talk-1]"])
    assert project.swamr("log", "A").stdout.count("in its prompt: Use blue") == 1


@pytest.mark.external
def test_with_submitted_a_task_starts_on_work_that_is_in_qa_on_another_worker(project, cluster, tmp_path):
    go = tmp_path / "go"
    config = f"""
        [run]
        start_after = "submitted"
        [qa]
        commands = ["test $SWAMR_TASK_ID = B || until [ -e {go} ]; do sleep 0.05; done"]
    """
    project.init(table("A | First | —", "B | Second | A"), config).commit()
    for name in ("one", "two"):
        cluster.worker(name, "touch $SWAMR_TASK_ID.txt; test -e A.txt")
    runner = project.start("run", *cluster.options)
    wait_for(lambda: project.statuses() == {"A": "verifying", "B": "integrating"})
    go.touch()
    assert runner.wait() == 0, runner.output.read_text()
    assert project.git("log", "-2", "--format=", "--name-only").split() == ["B.txt", "A.txt"]
    assert project.task("B")["attempts"] == 1


@pytest.mark.external
def test_git_lfs_files_travel_both_ways(project, cluster):
    require(shutil.which("git-lfs"), "git-lfs is not installed")
    project.commit()
    project.git("lfs", "install")
    project.write("assets/.gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
    project.write("assets/data.bin", "plain\n")
    config = '[run]\nmax_attempts = 1\n[integration]\ncommands = ["grep plain assets/data.bin"]'
    project.init(table("A | First | —", "B | Second | A"), config).commit()
    cluster.worker("one", "grep plain assets/data.bin && echo $SWAMR_TASK_ID >> assets/data.bin")
    project.swamr("run", *cluster.options)
    assert project.read("assets/data.bin") == "plain\nA\nB\n"
    assert project.git("show", "main:assets/data.bin").startswith("version https://git-lfs")
