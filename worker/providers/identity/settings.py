from typing import Annotated, Literal

from worker.formats.sections import Lowered, Section


class AuthSettings(Section):
    """The platform's own identity, in place of an API key."""

    kind: Annotated[Literal["azure", "google", "aws"], Lowered]
    """Each needs the extra of the same name."""
