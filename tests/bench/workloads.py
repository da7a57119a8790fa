"""The task that every stack is given."""

import json
from dataclasses import dataclass

INSTRUCTION = "Extract the purchase request from this email."
_FILLER = "We were pleased with the last delivery, which reached our depot on 3 May. "


@dataclass(frozen=True)
class Workload:
    name: str
    input_bytes: int = 0
    fields: int = 3

    @property
    def extra_fields(self):
        return [f"detail_{n}" for n in range(self.fields - 3)]

    @property
    def answer(self):
        order = {"contact": "Dana", "sku": "A-1192", "quantity": 40}
        return json.dumps(order | dict.fromkeys(self.extra_fields, "some text"))

    def request(self, id):
        filler = _FILLER * (self.input_bytes // len(_FILLER))
        text = f"Hi, {filler}please send 40 of A-1192 under our order {id}. Thanks, Dana"
        return {"id": str(id), "intent": "Extract", "input": text}

    @property
    def intent(self):
        properties = {"contact": {"type": "string"}, "sku": {"type": "string"}}
        properties |= {"quantity": {"type": "integer"}}
        properties |= {name: {"type": "string"} for name in self.extra_fields}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        return {
            "instruction": INSTRUCTION,
            "shape": {"kind": "schema", "schema": schema},
            "rules": [
                {"path": "quantity", "required": True, "min": 1},
                {"path": "sku", "pattern": r"^[A-Z]-\d{4}$"},
            ],
        }


SMALL = Workload("small")
LARGE = Workload("10 kB input, 50 fields", 10_000, 50)
