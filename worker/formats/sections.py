"""The base of every model that people write by hand, and their mistakes put into words."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from worker.errors import DefinitionError, Problem, hint
from worker.formats.datafiles import DataFile, Location


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_collections(cls, data: Any) -> Any:
        """`rules:` with every entry commented out reads as null, and means no rules.

        Likewise a bare `description:` means no text.
        """
        if not isinstance(data, dict) or None not in data.values():
            return data
        fields = cls.model_fields
        return {
            key: value
            for key, value in data.items()
            if value is not None
            or key not in fields
            or not (fields[key].default_factory or fields[key].default == "")
        }


def _from_file_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// address")
    return url


def _no_boolean(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("must be a number")
    return given


NoBoolean = BeforeValidator(_no_boolean)
WebAddress = Annotated[str, AfterValidator(_web_address)]
RelativePath = Annotated[Path, AfterValidator(_from_file_folder)]
Lowered = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
Uppered = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)
OneOrMany = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)

S = TypeVar("S", bound=BaseModel)


def validate(model: type[S], file: DataFile, folder: Path | None = None) -> S:
    """Raises DefinitionError with every mistake in the file."""
    problems = [replace(p, name=file.problem((), "").name) for p in file.repeated_keys]
    try:
        section = model.model_validate(file.data, context={"folder": folder or Path()})
    except ValidationError as error:
        details = error.errors()
        if [d for d in details if d["type"] == "string_type" and file.keep_as_text(d["loc"])]:
            return validate(model, file, folder)
        raise DefinitionError(problems + explain(model, details, file)) from None
    if problems:
        raise DefinitionError(problems)
    return section


def explain(model: type[BaseModel], details: list[ErrorDetails], file: DataFile) -> list[Problem]:
    return [file.problem(detail["loc"], _cause(model, detail)) for detail in details]


def _cause(model: type[BaseModel], detail: ErrorDetails) -> str:
    match detail["type"]:
        case "extra_forbidden":
            keys = getattr(_annotation(model, detail["loc"][:-1]), "model_fields", {})
            names = [field.alias or name for name, field in keys.items()]
            return f"unknown key.{hint(str(detail['loc'][-1]), names)}"
        case "missing":
            return "this key is required."
        case "literal_error":
            choices = [str(choice) for choice in get_args(_annotation(model, detail["loc"]))]
            given = str(detail["input"])
            return f"'{given}' is not a choice here.{hint(given, choices)}"
        case "model_type" | "dict_type":
            return "expected keys with values."
        case "float_parsing":
            return "must be a plain number such as 1000 or 0.5, with no symbol, unit or comma."
        case "int_parsing":
            return "must be a whole number such as 1000, with no symbol, unit or comma."
        case "string_type" if isinstance(detail["input"], dict):
            return "expected text; put quotes around text that holds ': ' or starts with {."
    cause = detail["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
    return cause if cause.endswith((".", "?")) else f"{cause}."


def _annotation(kind: Any, at: Location) -> Any:
    """The type that is expected at a place inside a model."""
    while get_origin(kind) is Annotated or type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if not at:
        return kind
    if fields := getattr(kind, "model_fields", None):
        inner = {field.alias or name: field.annotation for name, field in fields.items()}
        return _annotation(inner.get(at[0]), at[1:])
    return _annotation(get_args(kind)[-1], at[1:]) if get_args(kind) else None
