import os

PLUGIN = """
from dataclasses import dataclass
from worker.plugin import Plugin
from worker.testing import ScriptedProvider

@dataclass
class Order:
    tier: str
    count: int

class Shop(Plugin):
    id = "shop"

    def register(self, registry):
        self.events = set()
        replies = [{"tier": t, "count": n} for t, n in (("t9", 0), ("t1", 0), ("t1", 2))]
        registry.type(Order)
        registry.validator("some", lambda order: [] if order.count else ["Order some."])
        registry.data_source("Tiers", self.tiers)
        registry.agent_filter(lambda source, id, label: label != "Exec")
        registry.provider("canned", lambda settings: ScriptedProvider(replies))
        registry.observer(lambda event: self.events.add(type(event).__name__))

    async def tiers(self):
        return {"t1": "Gold", "t9": "Exec"}

    async def initialize(self, context):
        self.context = context

    async def close(self):
        (self.context.data_dir / "events").write_text(" ".join(self.events))
"""


def test_serve_uses_all_that_a_plugin_registers_and_closes_it(any_rig):
    rig = any_rig
    (rig.folder / "shop.py").write_text(PLUGIN)
    rig.configure(plugins=["shop:Shop"], data_dir="data", providers={"default": {"kind": "canned"}})
    rig.intent(
        "Order",
        shape={"kind": "python", "type": "Order"},
        rules=[{"path": "tier", "in_source": "Tiers"}],
        validators=["some"],
        limits={"attempts": 3},
    )
    path = os.pathsep.join(filter(None, (str(rig.folder), os.environ.get("PYTHONPATH"))))
    worker = rig.start(env=os.environ | {"PYTHONPATH": path})
    rig.send("two gold", intent="Order")
    document = rig.documents(1)["two gold"]
    assert document["value"] == {"tier": "t1", "count": 2}
    assert {issue["source"] for issue in document["issues"]} == {"rule", "validator"}
    assert worker.stop() == 0
    assert "Finished" in (rig.folder / "data/shop/events").read_text()
