"""The commits that stacked tasks start from."""

from collections.abc import Collection

from swamr.pipeline.stacking import Layer
from swamr.workspace.messages import stack_message
from swamr.workspace.repository import Repository


class StackCommits:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._built: dict[tuple[str, tuple[Layer, ...]], str | list[str]] = {}

    def build(self, tip: str, layers: Collection[Layer]) -> str | list[str]:
        """One commit on `tip` with the changes of all the layers; or the files in which they conflict."""
        key = tip, tuple(layers)
        if key not in self._built:
            self._built = {known: built for known, built in self._built.items() if known[0] == tip}
            self._built[key] = self._merge(tip, layers) if layers else tip
        return self._built[key]

    def _merge(self, tip: str, layers: Collection[Layer]) -> str | list[str]:
        tree = f"{tip}^{{tree}}"
        for layer in layers:
            tree, conflicts = self._repository.replay(layer.base, layer.head, tree)
            if conflicts:
                return conflicts
        return self._repository.commit_tree(tree, [tip], stack_message(layer.task_id for layer in layers))
