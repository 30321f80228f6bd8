"""Text to Plan: dialect readers, dependency wording, inferred order and diagnostics. Nothing here does I/O."""

from swamr.plan.advice import lint, width
from swamr.plan.limits import MAX_BYTES
from swamr.plan.model import Diagnostic, Order, Plan, PlanError, PlanPhase, PlanTask
from swamr.plan.reader import read_plan
from swamr.plan.writer import write_back

__all__ = [
    "MAX_BYTES",
    "Diagnostic",
    "Order",
    "Plan",
    "PlanError",
    "PlanPhase",
    "PlanTask",
    "lint",
    "read_plan",
    "width",
    "write_back",
]
