"""The answers that are no document."""

from http import HTTPStatus

from worker.formats import strictjson
from worker.schema.plain import Json

MEDIA_TYPE = "application/problem+json"  # RFC 9457
MEANINGS = {
    400: "The body is not JSON, is not a request, or names another intent.",
    401: "The bearer token is missing or wrong.",
    403: "The Host or Origin header is not a loopback address.",
    404: "No such intent or version is served.",
    405: "The method is not POST.",
    408: "The body came too slowly.",
    413: "The body is larger than max_request_bytes.",
    415: "The body is not application/json, or is compressed with something other than gzip.",
    429: "The worker has as many requests under way as it takes.",
    503: "The worker is stopping.",
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Refusal(Exception):
    def __init__(self, status: int, detail: str = "") -> None:
        super().__init__(strictjson.encodable(detail or MEANINGS[status]))
        self.status = status

    def problem(self) -> Json:
        return {"status": self.status, "title": HTTPStatus(self.status).phrase, "detail": str(self)}
