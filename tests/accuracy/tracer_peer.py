"""TRACER, in an environment of its own. Prints its label for each row, or null where it defers."""

import json
import sys
from pathlib import Path

import numpy as np
import tracer
from tracer.config import FitConfig

folder, agreement = Path(sys.argv[1]), float(sys.argv[2])
# It would fit to only 8,000. Its trees are left out, to save time.
config = FitConfig(
    agreement, (agreement,), max_fit_labels=20_000, skip_candidates=("dt", "rf", "et", "gbt")
)
tracer.fit(folder / "cases.jsonl", folder / "tracer", np.load(folder / "cases.npy"), config)
routed = tracer.load_router(folder / "tracer").predict_batch(np.load(folder / "rows.npy"))
print(json.dumps(routed["labels"]))
