"""The templates, schemas and example plans that ship with swamr."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

_PACKAGE = Path(__file__).parent
# A wheel carries the three folders under swamr/data; a checkout has them at its top level.
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
TEMPLATES = _ROOT / "templates"
SCHEMAS = _ROOT / "schemas"
EXAMPLES = _ROOT / "examples"
_COMPILING = threading.Lock()


def render(template: str, /, **values: object) -> str:
    """Fill a file under templates/. Values are escaped in `.html` and `.xml` templates, and never evaluated."""
    with _COMPILING:  # Slots start together, and would each compile the same prompt.
        compiled = _environment().get_template(template)
    return compiled.render(values)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # A process renders a template a few times, so compiling is most of the cost.
    )
