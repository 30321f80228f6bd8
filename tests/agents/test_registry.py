import json
import os
from pathlib import Path

import pytest

from swamr.agents.executor import Executor
from swamr.agents.personas import persona
from swamr.agents.registry import warnings
from swamr.errors import SwamrError
from tests.agents.jobs import configured

ENTRY = {"id": "local", "name": "Local", "executor": "local", "bridge": "bridges/b.sh", "bestFor": ["Big changes"]}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def routed(executors):
    return [name for name, executor in executors.items() if executor.routed]


def test_nothing_configured_means_no_executor(tmp_path):
    assert configured(tmp_path, "[agent]\ntimeout_seconds = 5") == {}


def test_a_chosen_preset_takes_the_settings_of_an_agent_table_that_names_no_program(tmp_path):
    codex = configured(tmp_path, "[agent]\ntimeout_seconds = 5", "codex")["codex"]
    assert (codex.preset, codex.timeout_seconds) == ("codex", 5)


def test_choosing_one_executor_keeps_the_others_for_tasks_that_name_them(tmp_path):
    executors = configured(tmp_path, '[agent]\ncommand = ["x"]\n[executors.codex]', "gemini")
    assert list(executors) == ["agent", "codex", "gemini"]
    assert routed(executors) == ["gemini"]


def test_a_table_overrides_its_presets_defaults(tmp_path):
    executors = configured(tmp_path, '[agent]\npreset = "claude-code"\nfit.trivial = 0.1\n[executors.hermes]')
    assert executors["claude-code"].fit == {"trivial": 0.1, "simple": 0.75, "moderate": 0.9, "complex": 1}
    assert [executor.max_children for executor in executors.values()] == [2, 3]


def test_an_executor_survives_the_trip_to_a_worker(tmp_path):
    codex = configured(tmp_path, '[executors.codex]\nmodel = "m"')["codex"]
    assert Executor.model_validate_json(codex.model_dump_json()) == codex


def test_the_projects_executor_wins_over_the_users_of_the_same_name(tmp_path):
    write(Path(os.environ["HOME"], ".config/swamr/executors.toml"), "[executors.codex]\nslots = 1\n[executors.gemini]")
    executors = configured(tmp_path, "[executors.codex]\nslots = 7")
    assert {name: executor.slots for name, executor in executors.items()} == {"codex": 7, "gemini": None}


def test_a_reviewing_script_is_given_no_tasks(tmp_path):
    config = '[agent]\ncommand = ["a"]\n[executors.judge]\ncommand = ["j"]\n[qa]\nreviewer = "judge"'
    assert routed(configured(tmp_path, config)) == ["agent"]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_json_registry_gives_bridges_relative_to_itself(tmp_path, saved):
    write(tmp_path / "team/bridges/b.sh", "true")
    entry = ENTRY | {"expertise": ["debugging"], "description": "Ignored", "model": None}
    write(tmp_path / "team/list.json", saved(json.dumps({"executors": [entry]}, indent=2)))
    local = configured(tmp_path, '[routing]\nregistries = ["team/list.json"]')["local"]
    assert local.launcher == ["bash", str(tmp_path / "team/bridges/b.sh")]
    assert (local.expertise, local.best_for, local.missing()) == (["debugging"], ["Big changes"], None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"executors": [],}', "executors.json:1: not valid JSON"),
        ('{"agents": []}', "has no list of executors"),
        ('{"executors": [{"name": "x"}]}', "executor 1 has no id"),
        ('{"executors": [{"id": "x"}]}', "needs a `preset`, a `command` or a `bridge`"),
        (json.dumps({"executors": [ENTRY, ENTRY]}), "two executors have the id local"),
        (json.dumps({"executors": [ENTRY | {"expertise": 3}]}), "local: expertise"),
        ("[" * 100_000, "too deeply nested"),
    ],
    ids=range(7),
)
def test_a_bad_registry_is_refused_with_its_cause(tmp_path, text, message):
    write(tmp_path / "swamr/executors.json", text)
    with pytest.raises(SwamrError, match=message):
        configured(tmp_path, "")


@pytest.mark.parametrize(
    ("text", "chosen", "message"),
    [
        ('[agent]\npreset = "claude"', None, "no preset claude; did you mean claude-code"),
        ('[agent]\npreset = "codex"\ncommand = ["x"]', None, "both preset and command"),
        ('[agent]\npreset = "aider"\ntransport = "acp"', None, "does not speak ACP"),
        ('[agent]\ncommand = ["x"]\nargs = ["y"]', None, "are for presets"),
        ('[agent]\npreset = "codex"\npermissions = "trust"', None, "'edit' or 'workspace'"),
        ('[qa]\nreviewer = "codx"', None, "qa.reviewer: .*did you mean codex"),
        ('[executors.shell]\ncommand = ["x"]', None, "give this executor another"),
        ("", "gemeni", "did you mean gemini"),
    ],
)
def test_a_bad_table_is_refused_with_its_fix(tmp_path, text, chosen, message):
    with pytest.raises(SwamrError, match=message):
        configured(tmp_path, text, chosen)


@pytest.mark.parametrize(
    ("settings", "warned"),
    [("", True), ('drop_env = ["*_KEY"]', False), ("inherit_env = []", False), ('env.ANTHROPIC_API_KEY = "k"', False)],
)
def test_an_api_key_is_warned_of_only_when_it_is_inherited_unasked(tmp_path, monkeypatch, settings, warned):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
    said = "".join(warnings(configured(tmp_path, f"[executors.claude-code]\n{settings}")))
    assert ("inherits ANTHROPIC_API_KEY" in said) == warned
    assert "secret" not in said


def test_a_persona_comes_from_the_first_folder_that_has_it_without_its_front_matter(tmp_path):
    write(tmp_path / ".cursor/rules/backend-architect.mdc", "Cursor's")
    assert persona(tmp_path, tmp_path / "swamr", "Backend Architect") == "Cursor's"
    write(tmp_path / ".claude/agents/team/backend_architect.md", "\ufeff---\r\nname: x\r\n---\r\n\r\nOne\r\n---\r\nTwo")
    assert persona(tmp_path, tmp_path / "swamr", "@backend-architect") == "One\n---\nTwo"
    write(tmp_path / "swamr/agents/backend-architect.md", "Ours")
    assert persona(tmp_path, tmp_path / "swamr", "backend-architect") == "Ours"


def test_a_persona_with_a_divisions_prefix_serves_unless_it_is_ambiguous(tmp_path):
    write(tmp_path / "swamr/agents/engineering-api-tester.md", "Found")
    assert persona(tmp_path, tmp_path / "swamr", "api-tester") == "Found"
    write(tmp_path / "swamr/agents/testing-api-tester.md", "Other")
    assert persona(tmp_path, tmp_path / "swamr", "api-tester") is None


@pytest.mark.parametrize("role", ["../notes", "*", "", None])
def test_a_role_is_never_a_path(tmp_path, role):
    write(tmp_path / "swamr/notes.md", "Private")
    write(tmp_path / "swamr/agents/other.md", "Other")
    assert persona(tmp_path, tmp_path / "swamr", role) is None
