from tests.harness.wire import registry, wire

__all__ = ["registry", "wire"]
