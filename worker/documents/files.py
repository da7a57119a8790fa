"""A file or a URL that a person names, as a request's attachment."""

import base64
from pathlib import Path

from worker.documents.document import PDF, TEXT
from worker.documents.pointers import scheme_of
from worker.errors import WorkerError, file_errors
from worker.formats import datafiles

_BY_ENDING = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
_BY_ENDING |= {".gif": "image/gif", ".webp": "image/webp", ".pdf": PDF}
_BY_ENDING |= dict.fromkeys((".txt", ".md", ".csv"), TEXT)
MEDIA_TYPES = tuple(dict.fromkeys(_BY_ENDING.values()))
_LARGEST = 64 * 1024 * 1024


def has_known_ending(name: str) -> bool:
    return name.lower().endswith(tuple(_BY_ENDING))


def attachment_of(name: str, folder: Path = Path()) -> dict[str, str]:
    """Raises WorkerError."""
    is_url = scheme_of(name)
    ending = Path(name.partition("?")[0] if is_url in ("http", "https") else name).suffix
    if not (media_type := _BY_ENDING.get(ending.lower())):
        raise WorkerError(f"{name} cannot be attached: it must end in {', '.join(_BY_ENDING)}.")
    if is_url:
        return {"media_type": media_type, "url": name}
    with file_errors("read", folder / name):
        content = datafiles.read_limited(folder / name, _LARGEST)
    if not 0 < len(content) <= _LARGEST:
        cause = "is larger than the limit of 64 MiB" if content else "is empty"
        raise WorkerError(f"{folder / name} {cause}.")
    return {"media_type": media_type, "data": base64.b64encode(content).decode()}
