"""`python -m tests.bench.grounding`: the CPU time of `grounded`, by the length of the input."""

import sys
import time

from worker.checks.rules import Rule, RuleContext, RuleSpec

MOST = 15  # times as long, for ten times the lines
EMAIL = "Hello, please send 40 of A-1192 to our depot by Friday. Thanks, Ana Silva"


def best(work, repeats):
    times = []
    for _ in range(repeats):
        began = time.thread_time()
        work()
        times.append(time.thread_time() - began)
    return min(times)


def checker(lines, is_found, is_templated):
    """As many values as lines: ids, phrases and amounts in turn."""
    text = "\n".join(f"SKU-{n:06} steel bolt type {n}, ${1000 + n:,}.50" for n in range(lines))
    numbers = range(lines) if is_found else range(lines, 2 * lines)
    values = [(f"SKU-{n:06}", f"Steel bolt type {n}", 1000.5 + n)[n % 3] for n in numbers]
    message = "{{ value }} is not among {{ result | length }} lines." if is_templated else None
    rule = Rule(RuleSpec(path="[*]", grounded=True, message=message))

    def check():
        assert bool(rule.issues(RuleContext(values, text, is_templated))) is not is_found

    return check


def seconds(is_found, is_templated):
    """The two sizes take turns, with equal work each, so that a busy machine slows both."""
    small, large = (checker(lines, is_found, is_templated) for lines in (2000, 20_000))
    turns = [(best(lambda: [small() for _ in range(10)], 1) / 10, best(large, 1)) for _ in range(3)]
    return map(min, zip(*turns, strict=True))


def microseconds(values, text=EMAIL):
    rule = Rule(RuleSpec(path="[*]", grounded=True))
    return best(lambda: [rule.issues(RuleContext(values, text)) for _ in range(200)], 5) * 5000


def main():
    print(f"A short email, two values as written: {microseconds([40, 'Ana Silva']):.0f} µs")
    print(f"A short email, two values respelt: {microseconds([40.0, 'ANA SILVA']):.0f} µs")
    long = "We were pleased with the delivery on 3 May. " * 230 + EMAIL
    print(f"10 kB, two values as written: {microseconds([40, 'Ana Silva'], long):.0f} µs")
    print(f"10 kB, two values respelt: {microseconds([40.0, 'ANA SILVA'], long):.0f} µs")
    worst = 0
    for is_templated in (False, True):
        for is_found in (True, False):
            small, large = seconds(is_found, is_templated)
            worst = max(worst, large / small)
            print(
                f"{'Templated, with an attachment' if is_templated else 'Plain'}, "
                f"{'found' if is_found else 'not found'}: 2,000 lines {small * 1000:.0f} ms, "
                f"20,000 lines {large * 1000:.0f} ms, {large / small:.1f} times"
            )
    sys.exit(worst >= MOST)


if __name__ == "__main__":
    main()
