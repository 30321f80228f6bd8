"""`swamr doctor`: a list of checks, each of which says what is wrong and how to fix it."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Annotated

import typer

from swamr.agents.presets import presets
from swamr.agents.registry import load_executors
from swamr.cli.common import Dir, Json, show, show_json
from swamr.cli.run import Temporal
from swamr.config import Config, load_config
from swamr.errors import SwamrError
from swamr.files import MIB
from swamr.layout import Layout, git_top
from swamr.onboarding.checks import Finding, check_environment, check_executor, check_live, check_sandbox
from swamr.pipeline.api import Pipeline
from swamr.processes import Sandbox
from swamr.routing.breaker import Breaker
from swamr.routing.history import History
from swamr.routing.router import NONE_CONFIGURED
from swamr.runner.lock import is_running


@dataclass(frozen=True)
class Patient:
    layout: Layout
    config: Config
    """The defaults, if the file is broken."""
    executor: str | None
    temporal: str | None
    live: bool


def _config(patient: Patient) -> Iterator[Finding]:
    path = patient.layout.config
    yield Finding("config", "ok", str(path) if path.exists() else f"no {path}, so the defaults apply")
    if not (patient.config.qa.commands or patient.config.qa.reviewer or patient.config.integration.commands):
        yield Finding("config", "warning", 'no QA is configured; add commands = ["pytest -q"] or the like under [qa]')


def _git(patient: Patient) -> Iterator[Finding]:
    from swamr.workspace import commit_rules
    from swamr.workspace.repository import Repository

    if not shutil.which("git"):
        raise SwamrError("git was not found; install it, as with `sudo apt install git` or `brew install git`")
    place = patient.layout.root / (patient.config.workspace.repository or "")
    if not (repository := Repository.discover(place)):
        yield Finding("git", "warning", f"{place} is in no repository, so tasks get no branches; run `git init`")
        return
    repository.check()
    branch = repository.current_branch()
    yield Finding("git", "ok", f"{repository.git('version')}; {repository.root} is on {branch or 'no branch'}")
    commits = patient.config.commits
    yield from (Finding("commits", "warning", warning) for warning in commit_rules.warnings(repository, commits))
    if commits.sign:
        repository.check_signer()
        yield Finding("commits", "ok", "git signs without a terminal")


def _workspaces(patient: Patient) -> Iterator[Finding]:
    from swamr.workspace import locations
    from swamr.workspace.pool import records_in

    folder = locations.folder_of(patient.layout, patient.config.workspace.root)
    found = {each: locations.size_of(each) / MIB for each in locations.projects_in(folder.parent)}
    own, everyone = found.get(folder, 0), sum(found.values())
    sizes = f"{own:,.1f} MiB, of {everyone:,.1f} MiB for all projects"
    yield Finding("workspaces", "ok", f"{folder}: {sizes}" + ("; `swamr clean` frees space" if everyone else ""))
    if records_in(folder) and not is_running(patient.layout):
        yield Finding("workspaces", "warning", "a run was killed with work in them; `swamr run` takes that work up")


def _environment(patient: Patient) -> Iterator[Finding]:
    from swamr.workspace import locations

    workspace = patient.config.workspace
    if checkout := git_top((patient.layout.root / (workspace.repository or "")).resolve()):
        folder = locations.folder_of(patient.layout, workspace.root)
        yield from check_environment(checkout, folder, installs=bool(workspace.install or workspace.setup))


def _state(patient: Patient) -> Iterator[Finding]:
    layout = patient.layout
    if not layout.state.exists() and not layout.local.exists():
        yield Finding("state", "warning", "no project here yet; run `swamr init PLAN`")
        return
    pipeline = Pipeline(layout)
    metrics = pipeline.state().metrics
    yield Finding("state", "ok", f"{layout.state}: {metrics.tasks_completed} of {metrics.tasks_total} tasks completed")
    yield from (Finding("state", "warning", warning) for warning in pipeline.warnings())


def _executors(patient: Patient) -> Iterator[Finding]:
    executors = load_executors(patient.config, patient.layout, patient.executor)
    if not any(executor.routed for executor in executors.values()):
        yield Finding("executors", "warning", NONE_CONFIGURED)
        for name, preset in presets().items():
            if place := shutil.which(preset.program):
                yield Finding(name, "ok", f"found {place}; use it with `swamr run --executor {name}`")
            elif preset.tested:
                yield Finding(name, "ok", f"not configured and not installed; `{preset.install}` installs it")
    with History(patient.layout) as history:
        breakers = history.breakers()
    sandbox = Sandbox.of(patient.config.sandbox, patient.layout)
    for name, executor in executors.items():
        if patient.executor in (None, name):
            found = list(check_executor(executor, breakers.get(name, Breaker()), datetime.now(UTC), sandbox))
            yield from found
            if patient.live and all(finding.status != "error" for finding in found):
                yield check_live(executor, sandbox)


def _temporal(patient: Patient) -> Iterator[Finding]:
    from swamr.temporal.checks import check_temporal

    yield from check_temporal(patient.temporal or "", patient.config, patient.layout, patient.executor)


# A check yields what it finds. A SwamrError that it raises is an error under its subject, and the others still run.
CHECKS: dict[str, Callable[[Patient], Iterator[Finding]]] = {
    "config": _config,
    "git": _git,
    "workspaces": _workspaces,
    "environment": _environment,
    "state": _state,
    "sandbox": lambda patient: check_sandbox(patient.config.sandbox, patient.layout),
    "executors": _executors,
    "temporal": _temporal,
}


def _examine(layout: Layout, executor: str | None, temporal: str | None, live: bool) -> Iterator[Finding]:
    # With Temporal, the executors' programs are on the workers.
    subjects = [subject for subject in CHECKS if subject != ("executors" if temporal else "temporal")]
    try:
        config = load_config(layout.config)
    except SwamrError as error:
        yield Finding("config", "error", str(error))
        config, subjects = Config.model_construct(), ["git", "state"]
    patient = Patient(layout, config, executor, temporal, live)
    for subject in subjects:
        try:
            yield from CHECKS[subject](patient)
        except SwamrError as error:
            yield Finding(subject, "error", str(error))


def doctor(
    executor: Annotated[str | None, typer.Option(metavar="NAME", help="Check this executor or preset alone.")] = None,
    reset_breakers: Annotated[
        bool, typer.Option("--reset-breakers", help="First close the breakers, as after raising a usage limit.")
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Also send each executor one tiny prompt, to try its login and its model.")
    ] = False,
    temporal: Temporal = None,
    as_json: Json = False,
    folder: Dir = None,
) -> None:
    """Check that this machine is ready for a run: git, the agent programs, the config and the state.

    No model is called without --live. The exit code is 1 if anything is broken.

    To check a plan, use `swamr check`. To check only state.json and config.toml, as in CI, use `swamr validate`.
    """
    if live and temporal:
        raise SwamrError("--live calls this machine's executors; run it on each worker, without --temporal")
    layout = Layout.find_or_new(folder)
    if reset_breakers:
        with History(layout) as history:
            history.forget_breakers(executor)
    findings = []
    for finding in _examine(layout, executor, temporal, live):
        findings.append(finding)
        if not as_json:
            show(f"{finding.status:8} {finding.subject:12} " + finding.message.replace("\n", "\n" + " " * 22))
    sound = all(finding.status != "error" for finding in findings)
    if as_json:
        show_json({"ok": sound, "checks": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if sound else 1)
