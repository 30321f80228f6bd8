"""A task's branch, from its name to its deletion, and the merge queue that lands it."""
