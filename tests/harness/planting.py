"""Inputs with personal data planted in them, and a search for any trace of it."""

import random
import re

from stdnum import iban, luhn

REDACT = {"detect": ["email", "phone", "card", "iban", "ip"], "patterns": {"customer": r"C-\d{6}"}}
PLACEHOLDER = re.compile(r"\[[A-Z]+_\d+\]")
BETWEEN = [" ", "\n", ", ", ' "', "\\n", " <", "> ", "; café ", " (", ") ", "\t", "\xa0"]


def a_value(chance):
    def digits(count):
        return "".join(chance.choices("0123456789", k=count))

    def grouped(text):
        return chance.choice(["", " ", "-", "\xa0"]).join(re.findall(".{1,4}", text))

    card, account = f"4{digits(14)}", digits(18)
    name = "".join(chance.choices("qxzüж", k=8))
    return chance.choice(
        [
            f"{name}@{name[::-1]}.org",
            f"+44 20 7946 {digits(4)}",
            f"(415) 555-{digits(4)}",
            grouped(card + luhn.calc_check_digit(card)),
            grouped(
                f"{chance.choice(['DE', 'de'])}{iban.calc_check_digits(f'DE00{account}')}{account}"
            ),
            f"198.51.{chance.randrange(100, 256)}.{chance.randrange(100, 256)}",
            f"2001:db8:{digits(4)}::{digits(4)}",
            f"C-{digits(6)}",
        ]
    )


class Planter:
    def __init__(self, seed):
        self.chance, self.values = random.Random(seed), []

    def text(self):
        self.values += (new := [a_value(self.chance) for _ in range(self.chance.randint(1, 3))])
        pick = self.chance.choice
        return "".join(f"word{pick(BETWEEN)}{value}{pick(BETWEEN)}" for value in new)

    def data(self, depth=2):
        match self.chance.randrange(4) if depth else 0:
            case 0:
                return self.text()
            case 1:
                return [self.data(depth - 1), 7, None]
            case 2:
                return {self.text(): self.data(depth - 1)}
        return {"body": self.text(), "more": self.data(depth - 1)}

    def found_in(self, sent):
        """Any eight characters of a value in a row count, whatever their case and spacing."""
        sent = re.sub(r"\W", "|", re.sub(r"[ \xa0]", "", sent.lower()))
        values = (re.sub(r"\W", "|", re.sub(r"[ \xa0]", "", one.lower())) for one in self.values)
        pieces = {sent[at : at + 8] for at in range(len(sent))}
        return [v for v in values if pieces & {v[at : at + 8] for at in range(len(v) - 7)}]
