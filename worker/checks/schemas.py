"""JSON Schemas: explained when malformed, judged quickly when valid, and never fetched."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema
import jsonschema_rs

from worker.checks import unions
from worker.checks.issues import MOST_PER_CHECK, Issue, Source, pointer
from worker.errors import hint
from worker.formats import strictjson
from worker.formats.datafiles import Location
from worker.schema.plain import JSON_TYPES

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_MOST_KEYS_SEARCHED = 200
_MOST_FORMS_NAMED = 8


class SchemaError(ValueError):
    def __init__(self, message: str, at: Location = ()) -> None:
        super().__init__(message)
        self.at = at


def _no_fetching(uri: str) -> Any:
    raise LookupError("remote references are never fetched")


def _explain(document: Any, error: Exception) -> SchemaError:
    # Without a format checker, which would refuse valid ECMA patterns.
    default = jsonschema.Draft202012Validator
    named = isinstance(document, dict) and isinstance(document.get("$schema"), str)
    draft = jsonschema.validators.validator_for(document, default) if named else default
    found = jsonschema.exceptions.best_match(draft(draft.META_SCHEMA).iter_errors(document))
    if found is None:
        cause = str(getattr(error, "message", error)).rstrip(".")
        at = tuple(getattr(error, "instance_path", ()))
        return SchemaError(f"not a valid schema: {cause}.", at)
    at = tuple(found.absolute_path)
    if found.validator == "type" and "object" in str(found.validator_value):
        return SchemaError("expected keys with values, such as {type: string}.", at)
    if "type" in at[-2:]:
        for name in found.instance if isinstance(found.instance, list) else [found.instance]:
            if name is None:
                return SchemaError('the type null needs quotes: "null".', at)
            if isinstance(name, str) and name not in JSON_TYPES:
                return SchemaError(f"unknown type '{name}'.{hint(name, JSON_TYPES)}", at)
    return SchemaError(f"not a valid schema: {found.message}.", at)


class Schema:
    """Raises SchemaError. With `judged_by`, that decides, and `document` is only shown."""

    def __init__(
        self, document: Any, judged_by: Any = None, keywords: dict[str, Any] | None = None
    ) -> None:
        self.document = document
        try:
            self._validator = jsonschema_rs.validator_for(
                judged_by or document,
                validate_formats=True,
                retriever=_no_fetching,
                keywords=keywords,
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise _explain(document, error) from None

    def accepts(self, value: Any) -> bool:
        return self._validator.is_valid(value)

    def issues(self, value: Any, source: Source, subject: str) -> list[Issue]:
        found = []
        for error in islice(self._validator.iter_errors(value), MOST_PER_CHECK):
            for cause, code, wording in _findings(error):
                path = pointer(_locate(value, cause) or cause.instance_path)
                message = f"{path.removeprefix('/') or subject}: {wording}."
                found.append(Issue(source=source, code=code, path=path, message=message))
        return found

    def mend(self, value: Any) -> tuple[Any, list[str]]:
        """Unquotes numbers and sets the case of enum values, in place, where the schema asks."""
        corrections: dict[Location, dict[Any, str]] = {}
        for error in _with_branches(self._validator.iter_errors(value)):
            found = _corrections(error) if isinstance(error.instance, str) else {}
            if found and (place := _locate(value, error)) is not None:
                corrections.setdefault(place, {}).update(found)
        root, repairs = [value], []
        for steps, choices in corrections.items():
            if len(choices) == 1:
                *parents, last = (0, *steps)
                holder: Any = root
                for step in parents:
                    holder = holder[step]
                ((holder[last], repair),) = choices.items()
                repairs.append(repair)
        return root[0], list(dict.fromkeys(repairs))


def _locate(value: Any, error: Any) -> Location | None:
    """Where the error is; None if that is not certain.

    The library's own path turns the keys "7", "007" and "+7" into 7, and leaves out empty keys.
    """

    def search(node: Any, steps: list[Any]) -> Iterator[Location]:
        if not steps and (node is error.instance or node == error.instance):
            yield ()
        if isinstance(node, list) and steps and isinstance(steps[0], int) and steps[0] < len(node):
            yield from ((steps[0], *rest) for rest in search(node[steps[0]], steps[1:]))
        if not isinstance(node, dict):
            return
        if "" in node:
            yield from (("", *rest) for rest in search(node[""], steps))
        keys = steps[:1]
        if keys and isinstance(keys[0], int):
            keys = [str(steps[0])]
            if keys[0] not in node or len(node) <= _MOST_KEYS_SEARCHED:
                digits = keys[0].lstrip("0")
                keys = [k for k in islice(node, _MOST_KEYS_SEARCHED) if k.lstrip("+0") == digits]
        for key in keys:
            if key and key in node:
                yield from ((key, *rest) for rest in search(node[key], steps[1:]))

    places = list(islice(search(value, error.instance_path), 2))
    return places[0] if len(places) == 1 else None


def _findings(error: Any) -> list[tuple[Any, str, str]]:
    """Each cause, with its code and wording. A union gives those of the branch that was meant."""
    found, depth = unions.candidates(error), len(error.instance_path)
    if not found:
        # `enum_from` is reported as the enum that it stands for.
        return [(error, error.kind.name.removesuffix("_from"), _wording(error))]
    if len(found) > 1:
        tags = unions.tag_errors(found, depth)
        if all(tags):
            options = [value for tag in tags for value in unions.allowed(tag) or ()]
            return [(tags[0], "enum", _not_one_of(tags[0].instance, options))]
        tagged = [branch for branch, tag in zip(found, tags, strict=True) if not tag]
        found = unions.nearest(tagged, depth)
    if len(found) == 1:
        return [finding for inner in found[0][:MOST_PER_CHECK] for finding in _findings(inner)]
    forms = dict.fromkeys(_in_brief(branch, depth) for branch in found[:_MOST_FORMS_NAMED])
    return [(error, error.kind.name, f"fits none of the allowed forms: {'; or '.join(forms)}")]


def _in_brief(branch: unions.Branch, depth: int) -> str:
    findings = [finding for error in branch[:3] for finding in _findings(error)]
    return ", and ".join(
        f"{pointer(cause.instance_path[depth:])[1:]} {wording[:300]}".lstrip()
        for cause, _, wording in findings[:3]
    )


def _not_one_of(value: Any, options: list[Any]) -> str:
    distinct = list({strictjson.identity(option): option for option in options}.values())
    return f"{strictjson.brief(value)} is not one of {strictjson.brief(distinct, 2000)}"


def _wording(error: Any) -> str:
    if error.kind.name == "enum":  # the library's own message lists three values at most
        return _not_one_of(error.instance, error.kind.options)
    message: str = error.message
    return message if len(message) <= 300 else f"{message[:100]} … {message[-180:]}"


def _with_branches(errors: Any) -> Iterator[Any]:
    for error in errors:
        yield error
        for branch in unions.branches(error):
            yield from _with_branches(branch)


def _corrections(error: Any) -> dict[Any, str]:
    """The values that a refused string may have meant, each with the name of that repair."""
    text, kind = error.instance, error.kind
    number = None
    if _NUMBER.fullmatch(text):
        try:
            number = strictjson.loads(text)
        except strictjson.JsonError:
            return {}
    if kind.name == "type" and number is not None and {"integer", "number"} & set(kind.types):
        return {number: "quoted_number"}
    return {
        option: "enum_case" if isinstance(option, str) else "quoted_number"
        for option in unions.allowed(error) or ()
        if (isinstance(option, str) and option.casefold() == text.casefold())
        or (number is not None and type(option) in (int, float) and option == number)
    }
