"""Comparing the names that people spell in several ways."""

import re


def role_key(role: str) -> str:
    """Make `Backend Architect`, `@backend_architect` and `backend-architect` one role."""
    return "-".join(re.findall(r"[^\W_]+", role.casefold()))
