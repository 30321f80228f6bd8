"""A state as a report for people or for CI. Nothing here does I/O beyond reading its templates."""

from collections.abc import Callable

from swamr.report.html import as_html
from swamr.report.junit import as_junit
from swamr.report.markdown import as_markdown
from swamr.report.summary import Summary, summarise

__all__ = ["FORMATS", "Summary", "summarise"]

FORMATS: dict[str, Callable[[Summary], str]] = {
    "markdown": as_markdown,
    "json": lambda summary: summary.model_dump_json(indent=2) + "\n",
    "junit": as_junit,
    "html": as_html,
}
