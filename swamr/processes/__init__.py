"""Running other programs: with time limits, a bounded log, and nothing left running afterwards."""

from swamr.processes.command import FORGE_TOKEN, Cancel, Control, Finished, inherited_environment, run, starting
from swamr.processes.log import Log
from swamr.processes.probe import probe
from swamr.processes.sandbox import Sandbox
from swamr.processes.tree import Tree, end_recorded

__all__ = [
    "FORGE_TOKEN",
    "Cancel",
    "Control",
    "Finished",
    "Log",
    "Sandbox",
    "Tree",
    "end_recorded",
    "inherited_environment",
    "probe",
    "run",
    "starting",
]
