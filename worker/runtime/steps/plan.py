"""What can be worked out once for a definition with `steps`."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Snapshot
from worker.catalog.steps import CompiledStep
from worker.errors import UnknownNameError
from worker.runtime.plan import Outline, Plan

_versions: WeakKeyDictionary[Intent, dict[str, Snapshot]] = WeakKeyDictionary()


def versions_of(outer: Intent, step: CompiledStep) -> Snapshot:
    """Those that the step may run."""
    if outer not in _versions:
        pairs = zip(outer.steps.all, outer.links, strict=True)
        _versions[outer] = {one.id: Snapshot(versions) for one, versions in pairs}
    return _versions[outer][step.id]


class StepsPlan(Outline):
    """Raises what `Plan` does."""

    def __init__(self, intent: Intent, scope: Scope, plan_of: Callable[[Intent], Plan]) -> None:
        if not intent.links:
            raise UnknownNameError(f"The catalog has not looked up the steps of {intent.name}.")
        # The defaults of these are meant for one task, and each step has them already.
        unset = dict.fromkeys(("attempts", "model_calls", "output_tokens"))
        super().__init__(intent, scope.limits.model_copy(update=unset))
        self.redactors = [one.redactor for one in intent.leaves if one.redactor]
        self.plans = [plan_of(leaf) for leaf in intent.leaves]
        self.unpriced = next((plan.unpriced for plan in self.plans if plan.unpriced), None)
        self.lacks = intent.steps.lacks and f"{intent.name} {intent.steps.lacks}."
        self.has_jobs = any(t.upstream.settings.batch for plan in self.plans for t in plan.chosen)
