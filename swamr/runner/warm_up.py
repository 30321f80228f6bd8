"""Installing in the workspaces side by side when a run starts, so that tasks find them ready."""

from functools import partial

from swamr.attempt.preparation import Preparation, Shell
from swamr.processes import Control
from swamr.runner.context import Context
from swamr.runner.hooks import RunHook
from swamr.runner.recorder import HistoryRecorder
from swamr.runner.schedule import forecast, ranking, reachable
from swamr.wording import counted
from swamr.workspace.pool import INTEGRATION, WorkspacePool
from swamr.workspace.workspace import Workspace


class WarmUp(RunHook):
    def __init__(self, context: Context, pool: WorkspacePool, recorder: HistoryRecorder) -> None:
        self._context, self._pool, self._recorder = context, pool, recorder
        self._control = Control(records=context.layout.processes)
        self._installing: set[int] = set()

    def start(self, *, local: bool) -> None:
        """Warm as many slots as the graph can keep busy. If attempts are not `local`, that is none."""
        context, state = self._context, self._context.pipeline.state()
        commit = context.require_repository().tip(context.target or "")
        if not (context.config.workspace.install and commit and (tasks := reachable(state, context.wanted(state)))):
            return
        to_start = [task for task in tasks if task.status != "integrating"] if local else []
        busiest = forecast(state, to_start, context.slots, context.mode, ranking(state)).most_at_once
        if context.config.run.start_after == "submitted":  # A task's QA then overlaps the work of the next.
            busiest = min(2 * busiest, context.slots, len(to_start))
        for slot in [*range(1, busiest + 1), *([INTEGRATION] if context.config.integration.commands else [])]:
            self._pool.warm(slot, commit, partial(self._install, slot))

    def activity(self) -> str:
        return f"installing in {counted(len(self._installing), 'workspace')}" if self._installing else ""

    def cancel(self) -> None:
        self._control.cancel.set()

    def _install(self, slot: int, workspace: Workspace) -> None:
        layout = self._context.layout
        log = layout.local / "install" / f"{workspace.path.name}.log"
        if workspace.needs_install():
            log.unlink(missing_ok=True)
            self._installing.add(slot)
            try:
                with self._context.control_in(workspace, self._control) as inside:
                    preparation = Preparation(workspace, Shell.without_task(layout, workspace, slot, log, inside))
                    preparation.install()
            finally:
                self._installing.remove(slot)
            self._recorder.note_timings(preparation.timings)
