"""Putting swamr into an agent's own files, and taking it out again.

Nothing is recorded elsewhere: each addition can be recognised in the file, so removal also works in a teammate's clone.
"""

from swamr.onboarding.setup.edits import Edit, Setup
from swamr.onboarding.setup.hosts import HOSTS, find_host

__all__ = ["HOSTS", "Edit", "Setup", "find_host"]
