"""The board beside swarlo 0.9.0: claims a second, reads as the history grows, and a briefing far back in it.

Both are started as a user would start them, on loopback and SQLite, and both sync each write to the disk. Both are
filled over HTTP with the same seeded posts, whose words follow Zipf's law. Measurements alternate between the two.

    python -m benchmarks.board [POSTS]      # 100000 by default; 0 measures only the claims
"""

import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import accumulate
from pathlib import Path

import psutil

PEER = Path(__file__).resolve().parent.parent / ".tools" / "swarlo"
CLIENTS, CLAIMS, ROUNDS = 16, 100, 5
DEPTH = 20_000

FREQUENT = ["update", "service", "error", "request", "cache", "parser", "config", "client", "schema", "timeout"]
WORDS = FREQUENT + [f"term{number}x" for number in range(5000)]
SHARES = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
WANTED = "Invoices round twice in billing/rounding.py, so the cache keeps a wrong total after an error"
TASKS = {
    "a path, rare and common words": "Fix the rounding error of invoices in billing/rounding.py and update the cache",
    "words alone": "Why do invoices get a wrong total from the cache service",
}


class Board:
    def __init__(self, name, process, port):
        self.name, self.process, self.port = name, process, port
        self.keys = []
        self.posts = 0

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port))

    def call(self, connection, path, body=None, key=None):
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        connection.request("POST" if body else "GET", f"/api/{path}", body and json.dumps(body).encode(), headers)
        response = connection.getresponse()
        answer = json.load(response)
        assert response.status < 300, (self.name, path, answer)
        return answer

    def register(self):
        # swarlo lets a newcomer into a hub only with a member's key.
        with self.connect() as connection:
            for number in range(CLIENTS):
                member = {"member_id": f"member{number}", "hub_id": "bench"}
                self.keys.append(self.call(connection, "register", member, next(iter(self.keys), None))["api_key"])

    def in_parallel(self, path, bodies):
        """Send the bodies from all the clients, each on one connection, and return how long each took."""

        def send(number):
            with self.connect() as connection:
                return [self.timed(connection, path, body, number)[0] for body in bodies[number::CLIENTS]]

        with ThreadPoolExecutor(CLIENTS) as pool:
            return [seconds for times in pool.map(send, range(CLIENTS)) for seconds in times]

    def timed(self, connection, path, body=None, member=0):
        started = time.perf_counter()
        answer = self.call(connection, f"bench/{path}", body, self.keys[member])
        return time.perf_counter() - started, answer

    def fill(self, total):
        # Each post has a task key: without one, swarlo searches the history for a repeat, and filling takes hours.
        numbers = range(self.posts, total)
        texts = {number: random.Random(number).choices(WORDS, cum_weights=SHARES, k=20) for number in numbers}
        bodies = [{"content": " ".join(words), "task_key": f"T{number}"} for number, words in texts.items()]
        self.in_parallel("channels/general/posts", bodies)
        self.posts = total

    def cpu(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])


@contextmanager
def served(name, program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "serve", "--host", "127.0.0.1", "--port", str(port)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env={"HOME": folder, "PATH": "/usr/bin:/bin"}, **quiet) as process:
            try:
                board = Board(name, process, port)
                while not board.keys:
                    assert process.poll() is None, f"{name} did not start"
                    with suppress(ConnectionRefusedError):
                        board.register()
                    time.sleep(0.1)
                yield board
            finally:
                process.terminate()


@contextmanager
def both():
    with ExitStack() as stack:
        programs = {"swamr": Path(sys.executable).with_name("swamr"), "swarlo": PEER / "bin" / "swarlo"}
        yield [stack.enter_context(served(name, program)) for name, program in programs.items()]


def row(label, values):
    print(f"| {label} | " + " | ".join(values) + " |", flush=True)


def measure_claims(boards):
    """Return the ratio of swamr's rate to swarlo's."""
    rounds = {board: [] for board in boards}
    for turn in range(ROUNDS):
        for board in boards:
            bodies = [{"task_key": f"{turn}-{number}", "content": "On it"} for number in range(CLIENTS * CLAIMS)]
            started, used = time.perf_counter(), board.cpu()
            times = board.in_parallel("channels/general/claim", bodies)
            rate, p99 = len(times) / (time.perf_counter() - started), statistics.quantiles(times, n=100)[-1]
            rounds[board].append((rate, p99 * 1000, (board.cpu() - used) * 1000 / len(times)))
    rates, p99s, cpus = zip(
        *(map(statistics.median, zip(*rounds[board], strict=True)) for board in boards), strict=True
    )
    row(f"claims a second, {CLIENTS} clients", [f"{rate:.0f}" for rate in rates])
    row("claim, p99", [f"{p99:.1f} ms" for p99 in p99s])
    row("the server's CPU for a claim", [f"{cpu:.2f} ms" for cpu in cpus])
    return rates[0] / rates[1]


def median_ms(boards, path, body=None):
    """Each board's median time for a request, and its last answer."""
    with ExitStack() as stack:
        connections = [stack.enter_context(board.connect()) for board in boards]
        samples = [
            [board.timed(own, path, body) for board, own in zip(boards, connections, strict=True)] for _ in range(101)
        ]
    return [(statistics.median(time for time, _ in own) * 1000, own[-1][1]) for own in zip(*samples, strict=True)]


def measure_briefings(boards):
    """Return whether swamr put the wanted post first each time, and the worst ratio of its time to swarlo's."""
    found, ratios = [], []
    for label, task in TASKS.items():
        results = median_ms(boards, "briefing", {"task": task})
        hits = [[post["content"] for post in answer["posts"][:1]] == [WANTED] for _, answer in results]
        cells = [f"{ms:.1f} ms, {'first' if hit else 'missed'}" for (ms, _), hit in zip(results, hits, strict=True)]
        row(f"briefing, a post {DEPTH:,} back: {label}", cells)
        found.append(hits[0])
        ratios.append(results[0][0] / results[1][0])
    return all(found), max(ratios)


def measure_history(boards, most):
    """Return the lines that say how the targets for reads and briefings stand."""
    reads, verdicts = [], []
    for board in boards:
        board.in_parallel("channels/general/posts", [{"content": WANTED}])
    for size in sorted({size for size in (1000, DEPTH, most) if size <= most}):
        for board in boards:
            board.fill(size)
        reads.append([ms for ms, _ in median_ms(boards, "channels/general/posts")])
        row(f"read at {size:,} posts", [f"{ms:.2f} ms" for ms in reads[-1]])
        if size == DEPTH:
            found, ratio = measure_briefings(boards)
            verdicts.append(
                f"briefing: {'found' if found else 'MISSED'}, in {ratio:.2f} times swarlo's time (target: 2)"
            )
    return [f"reads: {reads[-1][0] / reads[0][0]:.2f} times as long at {most:,} posts as at 1,000", *verdicts]


def main():
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    if not (PEER / "bin" / "swarlo").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin" / "pip", "install", "--quiet", "swarlo==0.9.0"], check=True)
    print("| | swamr | swarlo 0.9.0 |\n|---|---|---|")
    with both() as boards:
        verdicts = [f"claims: {measure_claims(boards):.2f} times swarlo's rate (target: 1)"]
    if most >= 1000:
        with both() as boards:
            verdicts += measure_history(boards, most)
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
