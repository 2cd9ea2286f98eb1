"""Every decision about how a kernel runs, and no text."""

from opforge_gen.plan.op import OpPlan, plan_op

__all__ = ["OpPlan", "plan_op"]
