"""Stand-ins for the vendors' servers, written from their documents and not from our own table."""

from tests.harness.vendors.replies import Use
from tests.harness.vendors.server import KEY, PLACES, StandIn

__all__ = ["KEY", "PLACES", "StandIn", "Use"]
