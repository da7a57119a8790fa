"""Sets the least confidence at which the model's answers are published, and its escalation's."""

from collections.abc import Sequence
from pathlib import Path

from worker.evaluation.learn import wording
from worker.evaluation.learn.asking import Asker, Question
from worker.evaluation.learn.course import Course, UnsupportedError, threshold_of
from worker.evaluation.learn.lessons import Lesson
from worker.evaluation.learn.report import Spend, Tried
from worker.formats import strictjson
from worker.formats.words import counted
from worker.learning import texts
from worker.learning.bounds import fewest_cases
from worker.learning.learned import Learned, Thresholds
from worker.learning.settings import ConfidenceSpec, as_percentage
from worker.runtime.budget import add_known, total_usage


async def calibrate(
    course: Course, spec: ConfidenceSpec, learned: Learned, reaching: list[Lesson]
) -> Thresholds:
    """`reaching` are the cases that would reach the model. Each runs as a request would."""
    plan = course.engine.plan(course.intent)
    shown = {texts.digest(course.intent.text_of(example.input)) for _, example in plan.examples}
    reaching = [one for one in reaching if one.digest not in shown]
    lessons = reaching[: course.options.sample]
    if len(lessons) < (fewest := fewest_cases(spec.max_error)):
        raise UnsupportedError(_too_few(course, spec, len(lessons), fewest, lessons != reaching))
    if plan.samples_cannot_differ:
        cause = "At temperature 0, `samples` agree whether they are right or not. Raise it."
        course.audience.tell(cause)
        course.note(cause)
    if plan.escalation:
        spend = wording.spend(course.estimate(lessons, len(lessons), escalated=True))
        course.audience.tell(f"{plan.escalation} gets the cases that are unsure: at most {spend}.")
    unbounded = course.intent.with_learned(learned.with_facts(thresholds=Thresholds(0, 0)))
    asker = Asker(course.engine, unbounded, _kept_in(course, learned), course.options.concurrency)
    sampled = len(lessons) / len(reaching)

    answers = await _ask(course, asker, [(one, None) for one in lessons])
    # An answer that a failed check has passed on to the escalation is not the first model's.
    own = [one._replace(score=None) if plan.escalates(n) else one for one, n in answers]
    least = threshold_of(course.certify("model", own, spec.max_error, sampled))
    thresholds = Thresholds(least)
    if plan.escalation:
        unsure = [
            (one.lesson, n + 1)
            for one, (_, n) in zip(own, answers, strict=True)
            if one.score is not None and one.score < least and n < (plan.limits.attempts or 1)
        ]
        answers += await _ask(course, asker, unsure)
        second = [one for at, (one, n) in enumerate(answers) if at >= len(own) or plan.escalates(n)]
        stage = course.certify("escalated", second, spec.max_error, sampled)
        if stage.threshold is None:
            course.note(f"`escalate` will not be called. {wording.no_threshold(stage)}")
        thresholds = Thresholds(least, stage.threshold)
    if not course.options.dry_run:
        asker.forget()
    return thresholds


def _too_few(course: Course, spec: ConfidenceSpec, count: int, fewest: int, is_sample: bool) -> str:
    bound = as_percentage(spec.max_error)
    needs = f"confidence at max_error: {bound} needs at least {fewest:,}"
    cause = f"Too few cases reach the model: {count:,}, and {needs}."
    if is_sample:
        return f"{cause} Raise --sample."
    if not course.report.stages:
        return f"{cause} Add cases, or loosen that bound."
    return (
        f"{cause} It gets only those that the specialist declines, of "
        f"{course.report.stages[0].cases:,} that are held out. "
        "Add cases, loosen the bound of `confidence`, or remove `confidence`."
    )


def _kept_in(course: Course, learned: Learned) -> Path:
    """A file that is another as soon as a case would be asked or scored in another way."""
    settings = learned.facts.basis["confidence"] | {"max_error": "", "specialist": ""}
    cases = sorted((one.digest, one.expectation) for one in course.lessons)
    key = strictjson.digest([settings, learned.facts.probe, cases], 12)
    return course.options.kept_in / f"{course.intent.name}-{key}.jsonl"


async def _ask(
    course: Course, asker: Asker, questions: Sequence[Question]
) -> list[tuple[Tried, int]]:
    """Each answer, with the number of the attempt that gave it."""
    if new := [one for one in questions if not asker.outcome(*one)]:
        plan, escalated = course.engine.plan(course.intent), new[0][1] is not None
        if tools := ", ".join(tool.name for tool in plan.tools.values()):
            course.audience.tell(f"Its tools will really act: {tools}.")
        who, spend = (
            plan.escalation if escalated else plan.target,
            course.estimate([one for one, _ in new], len(new), escalated),
        )
        course.announce(f"Asking {who} about {counted(len(new), 'case')}", spend)
        try:
            with course.audience.step("Calibrating", len(new)) as advance:
                await asker.ask(new, advance)
        finally:
            if asker.usages:
                usage = total_usage(asker.usages)
                tokens = add_known(usage.input_tokens, usage.output_tokens)
                course.report.spent = Spend(usage.model_calls, tokens, usage.cost)
    answers = [
        (Tried(lesson, one.confidence, one.value, one.right), one.attempts)
        for lesson, at in questions
        if (one := asker.outcome(lesson, at))
    ]
    if missing := len(questions) - len(answers):
        course.note(f"Left out for a provider's error: {counted(missing, 'case')}.")
    return answers
