import json

import pytest
from jsonschema import Draft202012Validator

from docs.generate import pages
from swamr import schemas
from swamr.config import Config, load_config
from swamr.errors import SwamrError
from swamr.resources import SCHEMAS


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "config.toml").write_bytes(text.encode())
        return load_config(tmp_path / "config.toml")

    return from_text


def test_every_key_has_a_default(load, tmp_path):
    assert load_config(tmp_path / "absent.toml").model_dump() == load("").model_dump() == Config().model_dump()
    config = load("[run]\nconcurrency = 2")
    assert (config.run.concurrency, config.run.max_attempts, config.agent, config.qa.commands) == (2, 3, None, [])


def test_a_number_in_quotes_is_that_number(load):
    assert load('[run]\nconcurrency = "2"').run.concurrency == 2


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load('\ufeff[qa]\r\ncommands = ["pytest -q"]\r\n').qa.commands == ["pytest -q"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[run]\nconcurency = 2", r"unknown key run.concurency; did you mean concurrency\?"),
        ("[run]\nmax-attempts = 2", r"did you mean max_attempts\?"),
        ("[QA]", r"unknown key QA; did you mean qa\?"),
        ('[qa]\ncommand = ["x"]', r"did you mean commands\?"),
        ("[executors.mine]\npresett = 'x'", r"unknown key executors.mine.presett; did you mean preset\?"),
        ("commit_state = true", r"it belongs under \[run\]"),
        ("commands = []", r"it belongs under \[qa\] or \[integration\]"),
        ('[qa]\ncommands = "pytest"', "qa.commands must be a list"),
        ('agent = "codex"', r"agent must be a table; .*\[agent\]"),
        ("[run]\nconcurrency = 0\nlease_seconds = inf", "run.concurrency: .*\n.*run.lease_seconds: "),
        ("[run]\nmax_attempts = 1.5", "run.max_attempts: .*integer"),
        ("[run]\nmax_attempts = true", "run.max_attempts: write a number"),
        ("[inbox]\ninbox_settle_seconds = false", "inbox.inbox_settle_seconds: write a number"),
        ("# Mine\r[run]\r", "LF or CRLF"),
        ("```toml\n[run]\n```", "Markdown fence"),
        ("[run]\r\nconcurrency =\xa04\r\n", "line 2.*no-break space"),
        ("[agent]\npreset = codex", "'preset = codex'; text needs quotes"),
        ("[agent]\npreset = “codex”", "not valid TOML: .*line 2.*curly quotes"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("a = " + "9" * 5000, "not valid TOML", id="long number"),
        pytest.param("#" * 2**21, "limit of 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, text, message):
    with pytest.raises(SwamrError, match=f"config.toml: .*{message}"):
        load(text)


def test_the_published_schemas_are_those_of_the_models():
    for name, text in schemas.generate().items():
        Draft202012Validator.check_schema(json.loads(text))
        assert (SCHEMAS / name).read_text(encoding="utf-8") == text, "run `make schemas`"


def test_the_generated_parts_of_the_docs_are_up_to_date():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make schemas`"
