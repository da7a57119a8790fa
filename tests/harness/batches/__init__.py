"""Stand-ins for the two batch APIs, written from the vendors' documents and SDKs."""

from tests.harness.batches.anthropic import AnthropicBatches
from tests.harness.batches.openai import OpenAIBatches
from tests.harness.batches.server import Job
from tests.harness.vendors import KEY

STAND_INS = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}

__all__ = ["KEY", "STAND_INS", "AnthropicBatches", "Job", "OpenAIBatches"]
