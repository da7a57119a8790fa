"""Why an attachment was not read: its own fault, or trouble that will pass."""

from typing import Literal

Fault = Literal[
    "not_allowed", "missing", "refused", "too_large", "encrypted", "damaged", "without_text"
]


class DocumentError(Exception):
    """Its message goes on from the attachment's name, and quotes nothing of the request."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


class AwayError(Exception):
    """It is worth trying again after `seconds`."""

    def __init__(self, cause: str, seconds: float = 5.0) -> None:
        super().__init__(cause)
        self.seconds = seconds
