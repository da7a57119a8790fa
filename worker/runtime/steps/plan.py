"""What can be worked out once for a definition with `steps`."""

from collections.abc import Callable

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Snapshot
from worker.errors import UnknownNameError
from worker.runtime.plan import Outline, Plan


class StepsPlan(Outline):
    """Raises what `Plan` does."""

    def __init__(self, intent: Intent, scope: Scope, plan_of: Callable[[Intent], Plan]) -> None:
        if not intent.links:
            raise UnknownNameError(f"The catalog has not looked up the steps of {intent.name}.")
        # The defaults of these are meant for one task, and each step has them already.
        unset = dict.fromkeys(("attempts", "model_calls", "output_tokens"))
        super().__init__(intent, scope.limits.model_copy(update=unset))
        pairs = zip(intent.steps.all, intent.links, strict=True)
        self.versions = {step.id: Snapshot(versions) for step, versions in pairs}
        self.plans = [plan_of(leaf) for leaf in intent.leaves]
        self.unpriced = next((plan.unpriced for plan in self.plans if plan.unpriced), None)
        self.lacks = intent.steps.lacks and f"{intent.name} {intent.steps.lacks}."
        self.has_jobs = any(t.upstream.settings.batch for plan in self.plans for t in plan.chosen)
