"""What Jinja accepts in a source, only to fail each time that it runs."""

import inspect
from collections.abc import Collection
from decimal import Decimal

from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import modifies_known_mutable

from worker.errors import close_names, hint
from worker.formats.filters import FILTERS, ROUNDING, TESTS, value_position

_METHODS = {"cycle", "changed", "next", "reset"} | {  # those of `loop` and of a `cycler`
    name
    for sample in ("", 0, Decimal(), list[None](), dict[str, None]())
    for name in dir(sample)
    if name[0] != "_" and not modifies_known_mutable(sample, name)
}
# The filters with an argument that names something: its position, what it names, and the choices.
_NAMING: dict[str, tuple[int, str, Collection[str]]] = {
    "map": (0, "filter", FILTERS),
    "select": (0, "test", TESTS),
    "reject": (0, "test", TESTS),
    "selectattr": (1, "test", TESTS),
    "rejectattr": (1, "test", TESTS),
    "round": (1, "method", ROUNDING),
}


class _MethodError(SecurityError, ValueError):
    """The sandbox's refusal, ahead of time."""


def refuse_slips(tree: nodes.Template) -> None:
    """Raises ValueError."""
    for node in tree.find_all(nodes.Node):
        if isinstance(node, nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends):
            raise ValueError("a template cannot load other files.")
        if isinstance(node, nodes.Filter | nodes.Test):
            _check_use(node)
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            _check_method(node.node.attr)


def _check_name(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f"unknown {kind} '{name}'.{hint(name, known)}")


def _check_use(node: nodes.Filter | nodes.Test) -> None:
    kind, known = ("filter", FILTERS) if isinstance(node, nodes.Filter) else ("test", TESTS)
    _check_name(kind, node.name, known)
    if node.dyn_args or node.dyn_kwargs:
        return
    function = inspect.unwrap(known[node.name])
    signature, given = inspect.signature(function), [None] * (value_position(function) + 1)
    named = {str(keyword.key): keyword.value for keyword in node.kwargs}
    try:
        signature.bind(*given, *node.args, **named)
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[len(given) :]) or "no arguments"
        raise ValueError(f"the {kind} '{node.name}' takes {takes}: {error}.") from None
    if node.name in _NAMING:
        at, kind, choices = _NAMING[node.name]
        argument = node.args[at] if at < len(node.args) else named.get(kind)
        if isinstance(argument, nodes.Const):
            _check_name(kind, str(argument.value), choices)


def _check_method(name: str) -> None:
    if name in _METHODS:
        return
    if modifies_known_mutable([], name) or modifies_known_mutable({}, name):
        cure = "Use a filter, or build a new value in a namespace()."
        raise _MethodError(f"{name}() would change a value, and none can be changed. {cure}")
    nearest = [f"| {name}"] if name in FILTERS else close_names(name, _METHODS, 1)
    cure = f" Did you mean '{nearest[0]}'?" if nearest else ""
    raise _MethodError(f"no JSON value has the method '{name}'.{cure}")
