"""Make a project in mid-flight with a release of swamr, and store it for later versions to be tested on.

    python tests/release/make_project.py RELEASE tests/release/NAME

RELEASE is a checkout that has a `.venv`, or an installed `swamr` program. This writes `project.tar.xz`, `shown.json`
(what the release's commands showed of the project) and `temporal.json`.
"""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The project's logs and git's links hold its path, so that is the same on every machine.
TOP = Path("/tmp/swamr-release")
PROJECT = TOP / "project"
# Above the highest process id that Linux or macOS gives out.
NO_PROCESS = 2**22 + 1

# MAKING is set only here, so in a test the agent finishes what it is given, provided that it is told what was stored.
AGENT = r"""
set -e
told() { grep -q "$1" "$SWAMR_PROMPT_FILE"; }
ask() { echo "$1" > "$SWAMR_AGENT_DIR/needs_human.md"; exit; }
hang() { if [ "$MAKING" ]; then echo $$ > "$MAKING/$1.pid"; exec sleep 60; fi; }
send() { echo '{"sent": "an invoice"}' >> "$SWAMR_AGENT_DIR/effects/ledger.jsonl"; }
echo '{"tokens": 1200, "cost_usd": 0.25}' > "$SWAMR_AGENT_DIR/usage.json"
case $SWAMR_TASK_ID in
    failed) told "The totals are wrong" ;;
    escalated) told "Use the mirror" || { echo first >> escalated-draft.txt; echo "The download failed"; exit 1; } ;;
    question) told "In euros" || ask "Which currency?" ;;
    answered) told "Port 8123" || ask "Which port?" ;;
    killed) if [ "$MAKING" ]; then echo "half done" > draft.txt; echo "edited" >> notes.txt; hang killed; fi ;;
    split) if [ ! -e left/done.txt ]; then
        echo '{"children": [{"id": "left", "task": "Left half"}, {"id": "right", "task": "Right half"}]}' \
            > "$SWAMR_AGENT_DIR/result.json"
        exit
    fi ;;
    split/*) mkdir "${SWAMR_TASK_ID#*/}"; echo half > "${SWAMR_TASK_ID#*/}/done.txt"; exit ;;
    *-unclear-*) told "The blue one" || ask "Which logo?" ;;
    *-timed-out-*) send; hang timed-out ;;
    *-cut-off-*) send; hang cut-off ;;
esac
echo "$SWAMR_TASK_ID" >> "$SWAMR_TASK_ID.txt"
"""
CONFIG = """\
[agent]
command = ["sh", "agent.sh"]
max_children = 2
timeout_seconds = {timeout}

[run]
concurrency = 2
max_attempts = 2

[qa]
commands = ["test -f notes.txt"]

[integration]
commands = ["test -f notes.txt"]
require_approval = {approval}

# Nothing here may run out as the stored project grows older.
[inbox]
inbox_settle_seconds = 0
archive_after_seconds = {forever}
keep_finished = 1
"""
HALVES = [{"childId": side, "paths": [f"{side}/"]} for side in ("left", "right")]
PLAN = [
    {"id": "landed", "task": "Land before the upgrade"},
    {"id": "split", "task": "Split in two", "delegation": {"mode": "auto", "maxChildren": 2, "writeScopes": HALVES}},
    {"id": "escalated", "task": "Fail until told how"},
    {"id": "question", "task": "Ask a question"},
    {"id": "answered", "task": "Ask, and get an answer"},
    {"id": "approval", "task": "Wait for approval"},
    {"id": "killed", "task": "Be killed in mid-attempt", "depends_on": ["landed"], "priority": "critical"},
    {"id": "failed", "task": "Fail once", "depends_on": ["landed"]},
    {"id": "pending", "task": "Wait for the killed task", "depends_on": ["killed"]},
]
SHOWN = [
    "log",
    "history 100",
    "board read general",
    "board claims",
    "board members",
    "team status docs",
    "mail --team docs --as cat --all",
    "mail --team docs --all",
]


class Maker:
    def __init__(self, release):
        self.bin = release / ".venv" / "bin" if release.is_dir() else release.resolve().parent
        self.env = {
            "PATH": os.pathsep.join([str(Path(shutil.which("git")).parent), "/usr/bin", "/bin"]),
            "HOME": str(TOP),
            "GIT_CONFIG_NOSYSTEM": "1",
            "MAKING": str(TOP),
        }

    def call(self, *command, code=0):
        done = subprocess.run(command, cwd=PROJECT, env=self.env, stdout=subprocess.PIPE, text=True, timeout=60)
        if done.returncode != code:
            sys.exit(f"{command} exited {done.returncode}\n{done.stdout}")
        return done.stdout

    def swamr(self, *args, code=0):
        return self.call(self.bin / "swamr", *args, code=code)

    def start(self, *args):
        return subprocess.Popen([self.bin / "swamr", *args], cwd=PROJECT, env=self.env, stdout=subprocess.DEVNULL)

    def script(self, name, *args):
        return self.call(self.bin / "python", HERE / name, *args)

    def begin(self):
        (TOP / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        (PROJECT / "plan.json").write_text(json.dumps(PLAN, indent=1))
        (PROJECT / "agent.sh").write_text(AGENT)
        (PROJECT / "notes.txt").write_text("notes\n")
        self.call("git", "init", "--quiet", "--template=", "--initial-branch=main")
        (PROJECT / "swamr").mkdir()
        configure()
        self.call("git", "add", "--all")
        self.call("git", "commit", "--quiet", "--message=Start")

    def work_on_items(self):
        """The daemon would also run the plan, so the plan is read afterwards."""
        self.swamr("init", "--inbox")
        for name in ("archived", "finished", "unclear"):
            drop(name)
            self.swamr("daemon", "--once", "--ignore-settle", code=int(name == "unclear"))
        configure(timeout=2)
        drop("timed-out")
        self.swamr("daemon", "--once", "--ignore-settle", code=1)
        configure()

    def work_on_the_plan(self):
        self.swamr("init", "plan.json")
        first = ("landed", "split", "escalated", "question", "answered")
        self.swamr("run", *(f"--only={task}" for task in first), code=1)
        configure(approval=True)
        self.swamr("run", "--only=approval", code=1)
        configure()

    def use_the_board(self):
        self.swamr("board", "post", "general", "@bob amounts are in cents", "--as", "ann")
        self.swamr("board", "post", "general", "Noted, thank you", "--as", "bob")
        self.swamr("board", "claim", "release-notes", "Writing the release notes", "--as", "ann")
        self.swamr("team", "create", "docs", "--max-members", "3")
        self.swamr("team", "join", "docs", "--as", "cat", "--no-spawn")
        self.swamr("board", "assign", "guide", "cat", "Write the install guide", "--team", "docs")
        self.swamr("mail", "--team", "docs", "--as", "cat", "--to", "leader", "--type", "progress", "--msg", "Half")

    def be_killed(self):
        """A task and an item are under way when the daemon is killed. The task `failed` is kept out of its way."""
        self.swamr("update", "failed", "--status", "in_progress", "--as", "ann")
        drop("cut-off")
        daemon = self.start("daemon", "--ignore-settle")
        agents = []
        try:
            for name in ("killed", "cut-off"):
                agents.append(int(wait_for(TOP / f"{name}.pid")))
        finally:
            daemon.kill()
            daemon.wait()
            for pid in agents:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def carry_on_by_hand(self):
        self.swamr("update", "failed", "--status", "failed", "--qa-feedback", "The totals are wrong", "--as", "ann")
        self.swamr("answer", "answered", "Port 8123")
        self.swamr("add", "Added by hand", "--id", "added", "--depends-on", "approval")
        drop("waiting")


def configure(timeout=600, approval=False):
    century = 100 * 365 * 24 * 3600
    text = CONFIG.format(timeout=timeout, approval=json.dumps(approval), forever=century)
    (PROJECT / "swamr" / "config.toml").write_text(text)


def drop(name):
    (PROJECT / "swamr" / "tasks" / "inbox" / f"{name}.txt").write_text(f"The request called {name}.\n")


def wait_for(path):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.read_text().endswith("\n")):
        if time.monotonic() > deadline:
            sys.exit(f"no agent wrote {path}")
        time.sleep(0.05)
    return path.read_text()


def disown_processes():
    """A run kills the processes that the last one recorded, so the records must name none that can exist."""
    local = PROJECT / "swamr" / ".local"
    for record in [local / "runner.pid", *(local / "processes").iterdir()]:
        record.write_text(re.sub(r"(?m)^(\[?)\d+", rf"\g<1>{NO_PROCESS}", record.read_text()))


def keep_claims_open():
    """The config lets a claim last a year at most, and the stored project must last longer."""
    with closing(sqlite3.connect(PROJECT / "swamr/.local/board/board.db")) as board, board:
        board.execute("UPDATE claims SET heartbeat_at = '2200' || substr(heartbeat_at, 5)")


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", int(entry.mtime)
    return entry


def main(release, output):
    maker = Maker(release)
    output.mkdir(exist_ok=True)
    TOP.mkdir()
    try:
        PROJECT.mkdir()
        maker.begin()
        maker.work_on_items()
        maker.work_on_the_plan()
        maker.use_the_board()
        maker.be_killed()
        maker.carry_on_by_hand()
        disown_processes()
        keep_claims_open()
        # Packed first, since even a command that only reads may bring a database up to date.
        with tarfile.open(output / "project.tar.xz", "w:xz") as archive:
            archive.add(PROJECT, ".", filter=without_owner)
        shown = json.loads(maker.script("command.py", json.dumps(SHOWN)))
        (output / "shown.json").write_text(json.dumps(shown, indent=1) + "\n")
        (output / "temporal.json").write_text(maker.script("payloads.py", "swamr"))
    finally:
        shutil.rmtree(TOP)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
