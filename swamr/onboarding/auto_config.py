"""`swamr init --auto-config`: a config in which all that is turned on has been seen to work. No model is called."""

import os
import shutil
from collections.abc import Callable
from typing import Any

from swamr.agents.presets import presets
from swamr.attempt.preparation import Shell
from swamr.config import Config
from swamr.config.kinds import Kind, kinds
from swamr.config.run import Workspace as WorkspaceConfig
from swamr.config.sandbox import SandboxConfig
from swamr.config.starter import Settings, config_text, is_edited
from swamr.errors import SwamrError, listed
from swamr.files import write_atomic
from swamr.landing.project import Project
from swamr.onboarding.trial import HOOK, Trial
from swamr.pipeline.api import Pipeline
from swamr.processes import Control, Sandbox, probe
from swamr.runner.lock import sole_runner
from swamr.workspace import commit_rules, locations
from swamr.workspace.pool import INTEGRATION
from swamr.workspace.repository import Repository
from swamr.workspace.workspace import Workspace

_AGAIN = "`swamr init --auto-config`"


class AutoConfig:
    def __init__(self, pipeline: Pipeline, say: Callable[[str], None]) -> None:
        self._project, self._layout, self._say = Project(pipeline), pipeline.layout, say
        self._log = self._layout.local / "auto-config.log"
        self._found: list[Kind] = []
        self._unchecked: list[str] = []
        # The trial must show what the new config does alone.
        where = pipeline.config.workspace.model_dump(include={"repository", "root"})
        self._project.config = Config(workspace=WorkspaceConfig(**where), sandbox=SandboxConfig(enabled=True))

    def write(self) -> None:
        """Find, try and write. If the config has been edited, the result goes to another file."""
        with sole_runner(self._layout, self._say):
            chosen = {**self._agent(), **self._commands(self._sandbox())}
        edited, config = is_edited(self._layout.config), os.path.relpath(self._layout.config)
        path = self._layout.local / "auto-config.toml" if edited else self._layout.config
        write_atomic(path, config_text(self._found, chosen).encode())
        self._say("")
        if edited:
            self._say(
                f"{config} has been edited, so it is left as it is. Copy what you want from {os.path.relpath(path)}."
            )
        elif "qa.commands" not in chosen:
            self._say(f"Wrote {config}, with NO CHECKS. Set [qa] commands there, or run {_AGAIN} once tests pass.")
        else:
            self._say(f"Wrote {config}. The tests that passed now judge each attempt, and again before it lands.")
            if self._unchecked:
                self._say(f"Nothing checks the part with {listed(self._unchecked)}; fix that, and run {_AGAIN} again.")

    def _agent(self) -> Settings:
        """A program that works only with `--trust` is never chosen unasked."""
        usable = {name: preset for name, preset in presets().items() if "workspace" in preset.levels}
        found = {name: place for name, preset in usable.items() if (place := shutil.which(preset.program))}
        if not found:
            first = next(iter(usable.values()))
            programs = ", ".join(preset.program for preset in usable.values())
            self._say(f"Agent: none of {programs} is on PATH; install one, as with `{first.install}`.")
            return {}
        name, *others = found
        self._say(f"Agent: {name}, at {found[name]}" + (f"; also found {listed(others)}." if others else "."))
        return {"agent.preset": name}

    def _sandbox(self) -> Sandbox | None:
        sandbox = self._project.sandbox
        assert sandbox
        try:
            probe(sandbox)
        except SwamrError as error:
            self._say(f"Sandbox: left off, because {error}.")
            return None
        self._say(f"Sandbox: {sandbox.program} starts.")
        return sandbox

    def _commands(self, sandbox: Sandbox | None) -> Settings:
        project, repository = self._project, self._project.repository
        if not (repository and repository.has_commit("HEAD")):
            fix = "git add -A && git commit" if repository else "git init && git add -A && git commit"
            self._say(f"No command was tried, because a workspace starts from a commit; run `{fix}`.")
            self._found = kinds(project.root)
            return {"sandbox.enabled": True} if sandbox else {}
        pool, head = project.workspaces(), repository.resolve("HEAD")
        locations.claim(self._layout, pool.folder)
        self._log.unlink(missing_ok=True)
        try:
            workspace = pool.for_integration(head)
            self._find(workspace, head)
            trial = self._try(workspace, sandbox)
            if sandbox and trial.failed:
                self._say("Trying again without the sandbox, in case that is the cause.")
                workspace.rebuild()
                if len((outside := self._try(workspace, None)).unchecked) < len(trial.unchecked):
                    self._say("Sandbox: left off, because the commands fail in it. [sandbox] writable may fix that.")
                    trial, sandbox = outside, None
            self._warn_of_leftovers(workspace)
        finally:
            pool.workspace(INTEGRATION).remove()
        self._unchecked = [name for name in trial.unchecked if name != HOOK]
        chosen: dict[str, Any] = {
            "workspace.install": trial.install,
            "workspace.keep": trial.keep,
            "qa.commands": trial.qa,
            "integration.commands": trial.qa,
            "sandbox.enabled": bool(sandbox),
            **self._commit_rules(repository, hooks_work=HOOK not in trial.unchecked),
        }
        return {key: value for key, value in chosen.items() if value}

    def _commit_rules(self, repository: Repository, *, hooks_work: bool) -> Settings:
        sign, hooks = commit_rules.signs(repository), commit_rules.hook_commands(repository)
        try:
            if sign:
                repository.check_signer()
        except SwamrError as error:
            self._say(f"Signing: left off, because {error}.")
            sign = False
        if not hooks_work:
            self._say(
                f"Hooks: left off, because the pre-commit hook fails in a workspace; mend that, and run {_AGAIN}."
            )
        rules = [
            ("sign", sign, "are signed"),
            ("signoff", commit_rules.signs_off(repository), "are signed off"),
            ("hooks", bool(hooks and hooks_work), f"pass your hooks ({listed(hooks)})"),
            ("subject", commit_rules.has_subject_rules(repository) and "{title}", "have no task id in the subject"),
        ]
        if followed := [words for _, value, words in rules if value]:
            self._say(f"Commits: like yours, they {'; they '.join(followed)}.")
        return {f"commits.{key}": value for key, value, _ in rules}

    def _find(self, workspace: Workspace, head: str) -> None:
        """Only committed files count: a workspace has no lock file that git ignores."""
        self._found = kinds(workspace.path / workspace.rules.subfolder)
        if self._found:
            self._say(f"Trying the commands in a fresh clone of {head[:8]}.")
        elif others := kinds(self._project.root):
            self._say(f"Found {listed(kind.file for kind in others)}, but in no commit, so agents would not see it.")
        else:
            self._say("Found no pyproject.toml, package.json, Makefile or the like, and so no install or test command.")

    def _try(self, workspace: Workspace, sandbox: Sandbox | None) -> Trial:
        project = self._project
        control = Control(records=self._layout.processes).away_from(project.require_repository().root, workspace.path)
        with control.inside(sandbox, workspace.path) as inside:
            shell = Shell.without_task(self._layout, workspace, INTEGRATION, self._log, inside)
            trial = Trial(shell, project.config.qa.timeout_seconds, self._say)
            trial.run(self._found)
            if hook := commit_rules.hook_commands(project.require_repository()).get(commit_rules.PRE_COMMIT):
                trial.run_hook(hook)
        return trial

    def _warn_of_leftovers(self, workspace: Workspace) -> None:
        """An agent runs the tests too, and what that leaves would be committed as its work."""
        listing = ("ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        if left := workspace.clone.git.fields(*listing):
            self._say(
                f"warning: the commands leave {listed(left, 5)}, which git does not ignore; add that to .gitignore."
            )
