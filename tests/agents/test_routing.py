import pytest

from benchmarks.routing import TASKS, shares, simulate
from swamr.agents.job import Failure
from swamr.errors import SwamrError
from swamr.layout import Layout
from swamr.routing.breaker import POLICY, Breaker
from swamr.routing.history import WINDOW, History
from swamr.routing.router import Router
from swamr.routing.scoring import SIGNALS, WEIGHTS
from tests.agents.jobs import NOON, at, attempt, configured, task

LIMITED = Failure(category="rate_limited", fault="provider", message="429")
LOGGED_OUT = Failure(category="permission_denied", fault="provider", message="run `login`")
CRASHED = Failure(category="runtime_error", message="exit 1")


@pytest.fixture
def routers(tmp_path):
    """Make a router over executors given as `name="settings"`. All of a test's routers share one history."""
    with History(Layout(tmp_path / "swamr")) as history:

        def make(strategy="balanced", **tables):
            text = "".join(f'[executors.{name}]\ncommand = ["true"]\n{rest}\n' for name, rest in tables.items())
            return Router(configured(tmp_path, text), history, strategy)

        make.history = history
        yield make


def pick(router, wanted=None, busy=None, now=NOON):
    choice = router.choose(wanted or task(), busy or {}, now)
    return getattr(choice, "kind", None) or choice.executor.name


def fail(router, name, failure, now=NOON, **fields):
    router.started(name, now)
    return router.finished(attempt(name, failure=failure, started=now, **fields), now)


def test_the_tasks_own_executor_wins_and_is_waited_for(routers):
    router, own = routers(a='agents = ["dev"]', b="slots = 1"), task(agent="dev", executor="b")
    assert pick(router, own) == "b"
    assert pick(router, own, {"b": 1}) == "busy"
    fail(router, "b", LIMITED)
    assert router.choose(own, {}, NOON).until == at(60)


def test_a_role_mapping_waits_for_a_slot_and_yields_to_an_open_breaker(routers):
    router, mapped = routers(a="fit.trivial = 1", b='agents = ["API Tester"]\nslots = 1'), task(agent="api-tester")
    assert pick(router, mapped) == "b"
    assert pick(router, mapped, {"b": 1}) == "busy"
    fail(router, "b", LIMITED)
    assert pick(router, mapped) == "a"


def test_what_can_never_start_says_how_to_fix_it(routers, tmp_path):
    assert "--executor" in routers().choose(task(), {}, NOON).reason
    assert "did you mean local?" in routers(local="").choose(task(executor="locl"), {}, NOON).reason
    absent = configured(tmp_path, '[executors.codex]\nprogram = ["no-such-codex"]')
    assert "npm install" in Router(absent, routers.history, "fast").choose(task(), {}, NOON).reason
    assert pick(Router(absent, routers.history, "fast", check_installed=False)) == "codex"
    with pytest.raises(SwamrError, match="did you mean reliable"):
        routers("relyable")


def test_an_executor_that_is_not_installed_is_passed_over_with_a_warning(routers, tmp_path):
    executors = configured(tmp_path, '[executors.gone]\ncommand = ["no-such"]\n[executors.here]\ncommand = ["true"]')
    router = Router(executors, routers.history, "balanced")
    assert pick(router) == "here"
    assert ["no-such was not found" in warning for warning in router.passed_over()] == [True]


def test_a_rate_limit_opens_the_breaker_and_one_probe_closes_it(routers):
    router = routers(a="", b="")
    assert "breaker OPEN until" in fail(router, "a", LIMITED)
    assert pick(router, now=at(59)) == "b"
    assert pick(router, now=at(60)) == "a"
    assert router.started("a", at(60)) == "a: breaker HALF_OPEN"
    assert pick(router, busy={"a": 1}, now=at(61)) == "b"
    assert router.finished(attempt("a", False, started=at(60)), at(70)) == "a: breaker CLOSED"


def test_with_every_executor_limited_the_task_waits_for_the_earliest_even_after_a_restart(routers):
    router = routers(a="", b="")
    fail(router, "a", LIMITED.model_copy(update={"retry_at": at(7200)}))
    fail(router, "b", LIMITED.model_copy(update={"retry_at": at(3600)}))
    wait = routers(a="", b="").choose(task(), {}, at(400))
    assert (wait.kind, wait.until) == ("cooling", at(3600))


def test_a_login_failure_makes_it_unavailable_until_the_next_run(routers):
    router = routers(a="")
    fail(router, "a", LOGGED_OUT)
    assert router.choose(task(), {}, at(1)).reason == "a cannot work: run `login`"
    assert pick(router) == "unavailable"
    assert pick(routers(a="")) == "a"


def test_failed_work_steers_away_from_an_executor_but_never_idles_the_only_one(routers):
    router = routers(a='agents = ["dev"]', b="")
    for _ in range(3):
        fail(router, "a", CRASHED)
    assert pick(router, task(agent="dev")) == "b"
    assert pick(routers(a="")) == "a"


def test_failed_qa_and_one_tasks_wrong_model_leave_the_breaker_closed(routers):
    router = routers(a="")
    for _ in range(5):
        router.finished(attempt("a", False), NOON)
    for _ in range(5):
        fail(router, "a", CRASHED.model_copy(update={"fault": "setup"}), of=task(model="typo"))
    assert router.breakers["a"] == Breaker()


@pytest.mark.parametrize("category", POLICY)
def test_each_category_opens_at_its_own_count_and_the_cooldown_doubles_to_a_cap(category):
    breaker, failure, (threshold, first) = Breaker(), Failure(category=category, message=""), POLICY[category]
    for _ in range(threshold):
        assert breaker.state == "CLOSED"
        breaker.failed(failure, NOON, NOON)
    for probes in range(7):
        assert (breaker.state, breaker.until) == ("OPEN", at(min(300, first * 2**probes)))
        breaker.started()
        breaker.failed(CRASHED, NOON, NOON)


def test_attempts_that_were_under_way_when_it_opened_are_not_the_probe():
    breaker = Breaker()
    breaker.failed(LIMITED, at(0), at(10))
    breaker.failed(LIMITED, at(1), at(11))
    assert breaker.until == at(70)
    breaker.started()
    breaker.succeeded(at(2))
    assert breaker.state == "HALF_OPEN"
    breaker.interrupted(at(70))
    assert (breaker.state, breaker.cooling(at(71))) == ("OPEN", False)


def test_with_no_data_the_signals_are_neutral(routers):
    router = routers(a="")
    signals = router.score(task(), router.executors["a"], NOON).signals
    assert {name: signal.value for name, signal in signals.items()} == dict.fromkeys(SIGNALS, 0.5) | {"health": 1}
    assert all(sum(weights) == pytest.approx(1) for weights in WEIGHTS.values())


WANTED = task("Fix the parser", size="L", agent="dev", files=["src/parser.py"])
LONG_AGO = at(-10_000_000)


@pytest.mark.parametrize("signal", SIGNALS)
def test_changing_the_data_of_one_signal_alone_changes_the_ranking(routers, signal):
    assert pick(routers(a="", b=""), WANTED) == "a"
    router = routers(a="", b={"capability": 'expertise = ["parsers"]', "fit": "fit.complex = 0.9"}.get(signal, ""))
    records = {
        "history": attempt("b", True, task("Fix a typo", size="XS"), LONG_AGO),
        "procedure": attempt("b", True, task("Document it", files=["src/parser.py"]), LONG_AGO),
        "temporal": attempt("b", True, task("Document it")),
    }
    if signal in records:
        routers.history.add(records[signal])
    if signal == "health":
        router.breakers["a"].failed(CRASHED, NOON, NOON)
    a, b = (router.score(WANTED, executor, NOON).signals for executor in router.executors.values())
    assert [name for name in SIGNALS if a[name].value != pytest.approx(b[name].value)] == [signal]
    assert pick(router, WANTED) == "b"


def test_the_strategy_changes_the_ranking(routers):
    tables = {"fits": "fit.complex = 0.8", "expert": 'expertise = ["parser"]'}
    assert pick(routers("fast", **tables), WANTED) == "fits"
    assert pick(routers("explore", **tables), WANTED) == "expert"


def test_routing_reads_a_bounded_window_of_the_history(routers):
    for number in range(3 * WINDOW):
        routers.history.add(attempt("a", number >= 2 * WINDOW))
    assert [past.passed for past in routers.history.past("a")] == [True] * WINDOW


@pytest.mark.parametrize("seed", range(3))
def test_routing_learns_nearly_the_best_choice_and_beats_round_robin(seed):
    routed, in_turn = shares(simulate(seed, tasks=TASKS))
    assert routed >= 0.9
    assert routed > in_turn


def test_failures_of_more_than_an_hour_ago_do_not_help_to_open_a_breaker():
    breaker = Breaker()
    for seconds in (0, 1, 4000):
        breaker.failed(CRASHED, at(seconds), at(seconds))
    assert (breaker.state, breaker.in_a_row(at(4000))) == ("CLOSED", 1)
