import json
import re
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from swamr import Pipeline
from swamr.errors import SwamrError
from swamr.onboarding.setup import HOSTS, Setup, jsonc
from swamr.onboarding.setup.marked import MARKDOWN
from swamr.onboarding.setup.servers import Servers

SERVER = ["swamr", "mcp"]


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def setup(root, *names, remove=False, text="Use swamr.\n"):
    changes = Setup(root, SERVER, text)
    (changes.remove if remove else changes.add)([HOSTS[name] for name in names])
    changes.apply()
    return changes


def test_the_command_shows_applies_repeats_and_removes(project):
    project.write("CLAUDE.md", "# Ours\n")
    before = tree(project.path)
    shown = project.swamr("setup", "claude", "--dry-run").stdout
    assert "change CLAUDE.md" in shown and "create .mcp.json" in shown and "+<!-- swamr:begin -->" in shown
    assert tree(project.path) == before
    project.swamr("setup", "claude")
    assert project.swamr("instructions").stdout in project.read("CLAUDE.md")
    assert json.loads(project.read(".mcp.json")) == {"mcpServers": {"swamr": {"command": "swamr", "args": ["mcp"]}}}
    assert "Already set up" in project.swamr("setup", "Claude-Code").stdout
    project.swamr("setup", "claude", "--remove")
    assert tree(project.path) == before
    assert "did you mean claude?" in project.swamr("setup", "cluade", code=2).stderr


def test_the_shell_completes_an_agents_name(project):
    asking = {"_SWAMR_COMPLETE": "complete_bash", "COMP_WORDS": "swamr setup c", "COMP_CWORD": "2"}
    assert project.swamr(env=asking).stdout.split() == ["claude", "codex", "cursor"]


def test_a_swamr_that_is_not_on_the_path_is_named_in_full_with_the_projects_folder(project):
    done = project.swamr("setup", "gemini", "--dir", "ops", env={"PATH": "/nowhere"})
    entry = json.loads(project.read(".gemini/settings.json"))["mcpServers"]["swamr"]
    assert re.fullmatch("/.*/swamr", entry["command"]) and entry["args"] == ["mcp", "--dir", "ops"]
    assert "not on PATH" in done.stderr and "swamr --dir ops" in project.read("GEMINI.md")
    project.swamr("setup", "gemini", "--dir", "ops", "--remove")
    assert not tree(project.path)


@pytest.mark.parametrize("name", HOSTS)
def test_each_agent_gets_files_in_its_own_formats_and_removal_leaves_nothing(tmp_path, name):
    host = HOSTS[name]
    setup(tmp_path, name)
    config = (tmp_path / host.configs[-1]).read_text()
    assert (tomllib if name == "codex" else json).loads(config)[host.table]["swamr"] == host.entry(SERVER)
    commands = list(tmp_path.glob(host.command_path.format("*")))
    assert len(commands) >= 3
    for text in (path.read_text() for path in commands):
        assert ("$ARGUMENTS" not in text) or name in ("claude", "opencode")
        if name == "gemini":
            assert tomllib.loads(text).keys() == {"description", "prompt"}
        elif name != "cursor":
            assert yaml.safe_load(text.split("---\n")[1])["description"]
    assert not setup(tmp_path, name).edits
    setup(tmp_path, name, remove=True)
    assert not tree(tmp_path)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize(
    "config",
    [
        "{}\n",
        "{\n  // nothing yet\n}\n",
        '{"mcp":{}}',
        '{"mcp":{"a":{"url":"http://x//y,}"}},"theme":"é"}',
        '{\n  "$schema": "https://opencode.ai/config.json"\n}\n',
        '{\n\t"mcp": {\n\t},\n\t"n": 1.50\n}\n',
        '// mine {\n{\n    "mcp": { /* all } */\n        "a": {"x": [1,],}, // kept\n    },\n}\n',
        '{\n  "mcp": {\n    "a": {} // it\'s "mine"\n    // "b": {}\n  }\n}\n',
        '{\n  "mcp": {\n    // "b": {}\n  }\n}\n',
    ],
)
def test_the_users_files_keep_their_content_and_come_back_byte_for_byte(tmp_path, config, saved):
    toml = '# mine\nmodel = "x"\n\n[mcp_servers.a]\ncommand = "a"  # kept\n'
    files = {"opencode.jsonc": config, "AGENTS.md": "# Ours\n\nBe kind.\n", ".codex/config.toml": toml}
    write(tmp_path, {name: saved(text) for name, text in files.items()})
    before = tree(tmp_path)
    setup(tmp_path, "opencode", "codex")
    expected = jsonc.load(config)
    expected.setdefault("mcp", {})["swamr"] = HOSTS["opencode"].entry(SERVER)
    assert jsonc.load((tmp_path / "opencode.jsonc").read_text("utf-8-sig")) == expected
    for name in ("AGENTS.md", ".codex/config.toml"):
        after = (tmp_path / name).read_bytes()
        assert after.startswith(before[name]) and after.count(b"\r\n") in (0, after.count(b"\n"))
    assert not setup(tmp_path, "opencode", "codex").edits
    setup(tmp_path, "opencode", "codex", remove=True)
    assert tree(tmp_path) == before


@pytest.mark.parametrize("text", ["", "\n", " \r\n", "\ufeff"])
def test_a_file_that_was_empty_outlives_a_removal(tmp_path, text):
    write(tmp_path, dict.fromkeys(["CLAUDE.md", ".mcp.json", "AGENTS.md", ".codex/config.toml"], text))
    before = tree(tmp_path)
    setup(tmp_path, "claude", "codex")
    assert json.loads((tmp_path / ".mcp.json").read_bytes())["mcpServers"]["swamr"]["args"] == ["mcp"]
    assert not setup(tmp_path, "claude", "codex").edits
    setup(tmp_path, "claude", "codex", remove=True)
    assert tree(tmp_path) == before


words = st.text('ab/*",}\\ é', max_size=5)
values = st.recursive(
    words | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
objects = st.dictionaries(words, values, max_size=3)


@given(objects, st.none() | objects, st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_gains_the_entry_and_loses_it_again(document, servers, indent):
    host = HOSTS["claude"]
    text = json.dumps(document if servers is None else {"mcpServers": servers, **document}, indent=indent)
    added = Servers(host, text).added(SERVER)
    assert json.loads(added) == {**document, "mcpServers": {**(servers or {}), "swamr": host.entry(SERVER)}}
    assert Servers(host, added).removed() == text


@given(st.text("a \n", max_size=8), st.booleans())
def test_any_text_gains_the_block_and_loses_it_again(text, windows):
    text = text.replace("\n", "\r\n") if windows else text
    assert MARKDOWN.without(MARKDOWN.with_block(text, "Use swamr.")) == text


def test_what_the_user_adds_afterwards_survives_an_update_and_a_removal(tmp_path):
    setup(tmp_path, "claude")
    config = json.loads((tmp_path / ".mcp.json").read_text())
    config["mcpServers"]["later"] = {"command": "x"}
    page, command = tmp_path / "CLAUDE.md", ".claude/commands/swamr-next.md"
    edited = "Be brief.\n" + (tmp_path / command).read_text()
    write(
        tmp_path,
        {".mcp.json": json.dumps(config, indent=4), "CLAUDE.md": f"Top\n\n{page.read_text()}\nEnd\n", command: edited},
    )
    setup(tmp_path, "claude", text="Newer words.")
    assert page.read_text() == "Top\n\n<!-- swamr:begin -->\nNewer words.\n<!-- swamr:end -->\n\nEnd\n"
    assert command in setup(tmp_path, "claude", remove=True).notes[0]
    assert (page.read_text(), (tmp_path / command).read_text()) == ("Top\n\nEnd\n", edited)
    assert (tmp_path / ".mcp.json").read_text() == json.dumps({"mcpServers": {"later": {"command": "x"}}}, indent=4)


def test_removal_does_not_pull_a_brace_into_a_comment():
    text = '{"mcp": {"a": 1, // mine\n "swamr": {}}}'
    assert jsonc.load(jsonc.remove(text, "mcp", "swamr")) == {"mcp": {"a": 1}}


def test_an_entry_of_the_users_own_is_neither_replaced_nor_removed(tmp_path):
    write(tmp_path, {".mcp.json": '{"mcpServers": {"swamr": {"command": "uv", "args": ["run", "swamr", "mcp"]}}}'})
    before = tree(tmp_path)
    assert ".mcp.json" in setup(tmp_path, "claude").notes[0]
    setup(tmp_path, "claude", remove=True)
    assert tree(tmp_path) == before


@pytest.mark.parametrize("name", HOSTS)
def test_an_entry_follows_swamr_when_its_old_place_is_gone(tmp_path, name):
    host, program = HOSTS[name], tmp_path / "swamr"
    program.touch()
    text = Servers(host, "").added([str(program), "mcp"])
    assert Servers(host, text).added(SERVER) == text
    program.unlink()
    assert Servers(host, text).added(SERVER) == Servers(host, "").added(SERVER)


def test_a_shared_block_goes_with_the_last_agent_even_through_a_link(tmp_path):
    write(tmp_path, {"AGENTS.md": "Ours\n"})
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    setup(tmp_path, "claude", "codex", "cursor")
    for name in ("codex", "cursor", "claude"):
        assert (tmp_path / "AGENTS.md").read_text().count("Use swamr.") == 1
        setup(tmp_path, name, remove=True)
    assert tree(tmp_path) == {"AGENTS.md": b"Ours\n", "CLAUDE.md": b"Ours\n"} and (tmp_path / "CLAUDE.md").is_symlink()


def test_a_new_instruction_file_does_not_hide_the_one_that_was_read_before(tmp_path):
    write(tmp_path, {"AGENTS.md": "Ours\n"})
    setup(tmp_path, "claude")
    assert "@AGENTS.md" in (tmp_path / "CLAUDE.md").read_text()


def test_a_link_out_of_the_project_is_not_followed(tmp_path):
    write(tmp_path, {"dotfiles/notes.md": "Global\n", "project/README": "x"})
    (tmp_path / "project/CLAUDE.md").symlink_to(tmp_path / "dotfiles/notes.md")
    assert "leads out" in setup(tmp_path / "project", "claude").notes[0]
    assert (tmp_path / "dotfiles/notes.md").read_text() == "Global\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".mcp.json", "{\n“a”: 1}", "line 2.*curly quotes"),
        (".mcp.json", "[]", "JSON object"),
        (".mcp.json", "[" * 100_000, "nested"),
        (".mcp.json", '{"mcpServers": []}', "servers by name"),
        (".codex/config.toml", "model = ", "not valid TOML"),
        (".codex/config.toml", 'mcp_servers = { a = { command = "a" } }', "inline table"),
        ("AGENTS.md", "<!-- swamr:begin -->\nMy own words\n", "swamr:end"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_named_and_nothing_is_written(tmp_path, name, text, cause):
    write(tmp_path, {name: text})
    before = tree(tmp_path)
    with pytest.raises(SwamrError, match=f"{name}: .*{cause}"):
        setup(tmp_path, "claude", "codex")
    assert tree(tmp_path) == before


def test_settings_between_the_marks_are_not_removed_with_them(tmp_path):
    setup(tmp_path, "codex")
    config = tmp_path / ".codex/config.toml"
    config.write_text(config.read_text().replace("# swamr:end", "[tui]\nmine = 1\n# swamr:end"))
    with pytest.raises(SwamrError, match="between swamr's two marks"):
        setup(tmp_path, "codex", remove=True)


def test_the_instructions_for_a_named_plan_name_it_and_its_state(project):
    Pipeline.init(project.write("plan.md", "- [ ] Add hints\n"), project.path / "swamr", name="typing")
    text = project.swamr("instructions", "--plan", "typing").stdout
    assert "`swamr/plans/typing/state.json`" in text and "`swamr --plan typing next " in text
    assert "In this project, write" not in text
    assert "did you mean typing?" in project.swamr("setup", "claude", "--plan", "typng", code=2).stderr


@pytest.mark.parametrize("name", HOSTS)
def test_setting_up_for_another_plan_moves_the_mcp_entry_and_removal_needs_no_plan(tmp_path, name):
    host = HOSTS[name]
    for plan in ("typing", "stubs"):
        changes = Setup(tmp_path, [*SERVER, "--plan", plan], "Text\n")
        changes.add([host])
        changes.apply()
    config = (tomllib if name == "codex" else json).loads((tmp_path / host.configs[-1]).read_text())
    assert config[host.table]["swamr"] == host.entry([*SERVER, "--plan", "stubs"])
    setup(tmp_path, name, remove=True)
    assert not tree(tmp_path)
