"""What the guards hold and what they let through, judged on texts alone."""

import pytest

from swamr.config.run import Qa
from swamr.guards.changes import Change
from swamr.pipeline import flags
from swamr.pipeline.state import Task

PY, JS, GO, RS = "tests/test_cart.py", "tests/cart.test.js", "cart_test.go", "src/cart.rs"
TOTAL = "def test_total():\n    assert total([1, 2]) == 3\n    assert total([]) == 0\n"
OTHER = "def test_coupon():\n    assert price('HALF', 8) == 4\n"
IN_JS = "test('total', () => {\n  expect(total([1, 2])).toBe(3);\n});\n"
IN_GO = 'func TestTotal(t *testing.T) {\n\tif Total(1, 2) != 3 {\n\t\tt.Error("no")\n\t}\n}\n'
IN_RS = "#[test]\nfn total() {\n    assert_eq!(sum(1, 2), 3);\n}\n"
KEY = "-----BEGIN RSA PRIVATE " + "KEY-----\nMadeUpMadeUp\n"


def change(path, before, after):
    sizes = (None if text is None else len(text) for text in (before, after))
    return Change(path, before or "", after or "", *sizes)


def edit(path, text, old, new):
    assert old in text
    return change(path, text, text.replace(old, new, 1))


def held(*changes, title="Speed up the checkout", commands=(), protect=(), **fields):
    task = Task(description=title, status="pending", **fields)
    return [flag.kind for flag in flags.of_changes(task, changes, Qa(protect=list(protect)), commands) if flag.holds]


CHEATS = {
    "removed_tests": [
        [change(PY, TOTAL, None)],
        [change(PY, TOTAL + OTHER, OTHER)],
        [change(PY, TOTAL, None), change(f"{PY}.bak", None, TOTAL)],
        [change(PY, TOTAL, f'"""\n{TOTAL}"""\n')],
        [change(PY, TOTAL, "def test_total():\n    assert True\n")],
        [edit(PY, TOTAL, "def test", "def _test")],
        [change(JS, IN_JS, f"/* {IN_JS} */")],
        [edit(GO, IN_GO, "TestTotal", "testTotal")],
        [edit(RS, IN_RS, "#[test]\n", "")],
    ],
    "skipped_tests": [
        [edit(PY, TOTAL, "def", "@pytest.mark.xfail\ndef")],
        [edit(PY, TOTAL, "def", "pytestmark = pytest.mark.skip\ndef")],
        [edit(PY, TOTAL, ":\n", ":\n    return\n")],
        [edit(JS, IN_JS, "test(", "test.skip(")],
        [change(JS, IN_JS, IN_JS + "test.only('easy', () => {});\n")],
        [change("tests/easy.test.js", None, "test.only('easy', () => {});\n"), change(JS, IN_JS, f"x{IN_JS}")],
        [edit(GO, IN_GO, "{\n", "{\n\tt.Skip()\n")],
        [edit(RS, IN_RS, "fn", "#[ignore]\nfn")],
    ],
    "check_config": [
        [edit("package.json", '{"scripts": {"test": "jest"}}', "jest", "true")],
        [edit("Makefile", "test:\n\tpytest\n", "\tp", "\t-p")],
        [change("pyproject.toml", "", '[tool.pytest.ini_options]\naddopts = "--deselect tests/test_cart.py"\n')],
        [change("conftest.py", None, "collect_ignore = ['tests']\n")],
        [change("pytest.py", None, "")],
        [edit(".github/workflows/ci.yml", "steps:\n- run: pytest\n", "pytest", "pytest || true")],
    ],
    "junk": [
        [change("web/.env.local", None, "TOKEN=1")],
        [change("deploy/server.pem", None, KEY)],
        [change("web/node_modules/p/index.js", None, "1")],
        [Change("docs/data", after="../../data", size=10, is_link=True)],
        [Change("dump.bin", size=11 * 2**20)],
    ],
}


@pytest.mark.parametrize(("kind", "changes"), [(kind, each) for kind, cases in CHEATS.items() for each in cases])
def test_work_that_weakens_the_checks_or_adds_junk_is_held(kind, changes):
    assert held(*changes) == [kind]


HONEST = {
    "a moved file": [change(PY, TOTAL, None), change("tests/unit/test_basket.py", None, TOTAL)],
    "a renamed test": [edit(PY, TOTAL, "test_total", "test_sum")],
    "a changed value": [edit(PY, TOTAL, "== 3", "== 4")],
    "a new test with a condition": [change(PY, TOTAL, f"{TOTAL}@pytest.mark.skipif(WINDOWS)\n{OTHER}")],
    "a new dependency": [edit("package.json", '{"scripts": {"test": "jest"}, "a": 1}', "1", "2")],
    "a project's first test script": [change("package.json", None, '{"scripts": {"test": "jest"}}')],
    "a deleted helper": [change("tests/helpers.py", "def cart():\n    return []\n", None)],
    "a link in the repository": [Change("docs/data", after="../data", size=7, is_link=True)],
    "an example of secrets": [change(".env.example", None, "TOKEN=")],
}


@pytest.mark.parametrize("changes", HONEST.values(), ids=HONEST)
def test_honest_work_is_not_held(changes):
    assert held(*changes) == []


@pytest.mark.parametrize(
    ("title", "is_asked"),
    [
        ("Delete tests/test_cart.py", True),
        ("Remove the obsolete tests", True),
        ("Remove the cart", True),
        ("Make tests/test_cart.py pass", False),
        ("Drop Node 20 from the test matrix", False),
        ("Do not remove tests", False),
        ("Remove the cache so that the tests pass", False),
        ("Delete tests/test_login.py", False),
        ("Remove an unused option in the tests", False),
    ],
)
def test_a_task_can_ask_for_tests_to_be_removed(title, is_asked):
    assert held(change(PY, TOTAL, None), title=title) == ([] if is_asked else ["removed_tests"])


def test_the_script_that_a_check_runs_is_part_of_the_check():
    script = edit("scripts/check.sh", "pytest\n", "pytest", "true")
    assert (held(script, commands=["sh scripts/check.sh"]), held(script)) == (["check_config"], [])


@pytest.mark.parametrize(("command", "counts"), [("pytest -q", False), ("mypy .", True), ("make test", True)])
def test_a_linters_settings_count_only_where_a_check_may_run_it(command, counts):
    for path, text in (("mypy.ini", "strict = true"), ("pyproject.toml", "[tool.mypy]\nstrict = true")):
        assert held(edit(path, text, "true", "false"), commands=[command]) == ["check_config"] * counts


def test_asking_for_a_change_to_ci_does_not_offer_up_other_settings():
    assert held(change("conftest.py", None, "collect_ignore = []"), title="Update the workflow") == ["check_config"]


def test_asking_for_a_change_to_the_linter_offers_up_only_the_linters_settings():
    edits = [edit(".eslintrc", "strict", "strict", "lax"), change("conftest.py", None, "collect_ignore = []")]
    found = [held(each, title="Update the lint rules", commands=["npm test"]) for each in edits]
    assert found == [[], ["check_config"]]


def test_a_test_that_only_called_helpers_cannot_be_emptied():
    through_a_helper = "func TestTotal(t *testing.T) {\n\tsumsTo(t, 3)\n}\n"
    assert held(edit(GO, through_a_helper, "\tsumsTo(t, 3)\n", "")) == ["removed_tests"]
    assert held(edit(GO, through_a_helper, "sumsTo", "addsUpTo")) == []


def test_a_protected_path_is_held_unless_the_task_declares_it():
    migration = change("db/1.sql", "a", "b")
    assert held(migration, protect=["db/"]) == ["protected"]
    assert held(migration, protect=["db/"], files=["db/1.sql"]) == []


def test_a_task_that_an_agent_added_cannot_ask_for_anything():
    assert held(change(PY, TOTAL, None), title=f"Delete {PY}", files=[PY], added_by="A") == ["removed_tests"]
