"""An intent's `learn`, and the `embeddings` section of the configuration."""

import math
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from worker.errors import needs_extra
from worker.formats.sections import Section

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_PERCENTAGE = r"^\s*(\d+(?:\.\d+)?|\.\d+)\s*%\s*$"
_LIBRARIES = ("numpy", "onnxruntime", "simsimd", "sklearn", "tokenizers", "huggingface_hub")


def lacking_extra() -> str | None:
    """What to install, if anything."""
    if all(map(find_spec, _LIBRARIES)):
        return None
    return f"{needs_extra('learn')}."


def _share(written: Any) -> float:
    share = math.nan
    if isinstance(written, str) and (found := re.match(_PERCENTAGE, written)):
        share = round(float(found[1]) / 100, 12)
    # A bare 0.5 or 1 could be a share or, as in `rollout`, a percentage.
    elif type(written) in (int, float) and written < 0.5:
        share = written
    if not 0 <= share <= 1:
        raise ValueError("must be a percentage with its sign, such as 5%")
    return share


def as_percentage(share: float) -> str:
    return f"{share * 100:.10f}".rstrip("0").rstrip(".") + "%"


_SCHEMA = {
    "anyOf": [
        {"type": "string", "pattern": _PERCENTAGE},
        {"type": "number", "minimum": 0, "exclusiveMaximum": 0.5},
    ]
}
Share = Annotated[
    float, BeforeValidator(_share), PlainSerializer(as_percentage), WithJsonSchema(_SCHEMA)
]


class Bounded(Section):
    max_error: Share
    """With 95% confidence, at most this share of the answers that it lets through is wrong."""

    @field_validator("max_error")
    @classmethod
    def _can_be_shown(cls, share: float) -> float:
        if not 0 < share < 1:
            raise ValueError("must be above 0% and below 100%")
        return share


class SpecialistSpec(Bounded):
    audit: Share = 0
    """This share of its answers goes to the model too, to be compared."""


class ConfidenceSpec(Bounded):
    samples: int | None = Field(None, ge=2, le=20)
    """Use the agreement between this many calls. Default: the log-probabilities of one."""


class Learn(Section):
    nearest: int | None = Field(None, ge=1, le=100, strict=True)
    """This many of the most similar cases are each request's examples."""
    specialist: SpecialistSpec | None = None
    """A small classifier answers first, when it is sure enough."""
    confidence: ConfidenceSpec | None = None
    """A model's answer that is not sure enough is not published."""

    @property
    def embeds(self) -> bool:
        return bool(self.nearest or self.specialist)

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.embeds or self.confidence):
            raise ValueError("give nearest, specialist or confidence")
        return self


class EmbeddingSettings(Section):
    provider: str | None = None
    """One of `providers`. Default: none, and the model runs inside the worker."""
    model: str = DEFAULT_MODEL
    """The provider's model. Without a provider: a Hugging Face id or a folder, of an ONNX model."""

    @property
    def folder(self) -> Path | None:
        return Path(self.model) if not self.provider and Path(self.model).is_absolute() else None

    @property
    def label(self) -> str | None:
        """None for a folder, whose name does not tell which model it holds."""
        if self.provider:
            return f"the provider's model {self.model}"
        return None if self.folder else f"the local model {self.model}"

    @model_validator(mode="after")
    def _model_fits_provider(self, info: ValidationInfo) -> Self:
        if self.provider and "model" not in self.model_fields_set:
            raise ValueError("name the provider's embedding model in `model`")
        path = Path((info.context or {}).get("folder", ""), self.model)
        if not self.provider and (self.model.startswith(".") or path.is_dir()):
            self.model = str(path.absolute())
        return self
