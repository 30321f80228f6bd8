"""Attempts on other machines. Temporal says who does what and whether they live; git carries all that has a size."""

from importlib.util import find_spec

from swamr.errors import SwamrError

if not find_spec("temporalio"):
    raise SwamrError("Temporal needs the extra swamr[temporal]; run `pip install temporalio` where swamr is installed")
