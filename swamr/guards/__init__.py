"""Reading a change for signs that it weakens the checks, or holds junk. This knows nothing of tasks or workspaces."""
