"""Templates and expressions: one language, Jinja's immutable sandbox, over JSON data."""

import decimal
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import lru_cache
from types import CodeType
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, meta, nodes
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from worker.errors import hint
from worker.formats import strictjson
from worker.formats.strictjson import exact

_ARITHMETIC = decimal.Context(prec=100)
_ROUNDING = {
    "common": decimal.ROUND_HALF_UP,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}


def _round(value: Any, precision: int = 0, method: str = "common") -> Decimal:
    return Decimal(exact(value)).quantize(Decimal(1).scaleb(-precision), _ROUNDING[method])


def _as_text(value: Any) -> Any:
    if value is None or isinstance(value, Undefined):
        return ""
    return strictjson.dumps(value) if isinstance(value, dict | list | bool) else value


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"/", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A field named `items` or `values` must not turn into the dict's method.
        if isinstance(obj, dict):
            return obj.get(attribute)
        return None if obj is None else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict):
            return obj.get(argument)
        found = None if obj is None else super().getitem(obj, argument)
        return None if isinstance(obj, list) and isinstance(found, Undefined) else found

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        left = Decimal(left) if isinstance(left, int) else exact(left)
        return super().call_binop(context, operator, left, exact(right))


_SANDBOX = _Sandbox(finalize=_as_text)
_SANDBOX.globals = {"range": _SANDBOX.globals["range"]}
_to_float: Any = _SANDBOX.filters["float"]
_FILTERS: dict[str, Any] = {
    "round": _round,
    "float": lambda value, default=0: exact(_to_float(value, default)),
    "tojson": strictjson.dumps,
    "default": lambda value, fallback="", boolean=False: (
        fallback
        if value is None or isinstance(value, Undefined) or (boolean and not value)
        else value
    ),
}
_SANDBOX.filters |= _FILTERS | {"d": _FILTERS["default"]}
_SANDBOX.tests |= {
    "defined": lambda value: value is not None and not isinstance(value, Undefined),
    "undefined": lambda value: value is None or isinstance(value, Undefined),
    "float": lambda value: isinstance(value, float | Decimal),
}


class _ExactLiterals(NodeTransformer):
    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        if isinstance(node.value, float):
            return nodes.Filter(node, "float", [], [], None, None, lineno=node.lineno)
        return node


def _compile(parse: Callable[[], nodes.Template], names: Collection[str]) -> CodeType:
    try:
        tree = _ExactLiterals().visit(parse()).set_environment(_SANDBOX)
        if tree.find((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
            raise ValueError("a template cannot load other files.")
        # Jinja lets these pass inside a condition, to fail only when that branch runs.
        for kind, known in ((nodes.Filter, _SANDBOX.filters), (nodes.Test, _SANDBOX.tests)):
            for node in tree.find_all(kind):
                if node.name not in known:
                    word = kind.__name__.lower()
                    raise ValueError(f"unknown {word} '{node.name}'.{hint(node.name, known)}")
        used = meta.find_undeclared_variables(tree)
        if unknown := sorted(used - set(names)):
            raise ValueError(f"unknown name '{unknown[0]}'.{hint(unknown[0], names)}")
        return _SANDBOX.compile(tree)
    except TemplateSyntaxError as error:
        raise ValueError(f"not valid Jinja: {str(error.message).rstrip('.')}.") from None
    except (RecursionError, SyntaxError):
        raise ValueError("nested too deeply.") from None


@lru_cache(maxsize=512)
def _runnable(code: CodeType) -> Any:
    """Definitions keep only the code, which the garbage collector never has to visit.

    Jinja's own objects, for a thousand intents, make each full collection stall the event loop.
    """
    return _SANDBOX.template_class.from_code(_SANDBOX, code, _SANDBOX.globals)


class Template:
    """Raises ValueError if the source is malformed or uses a name that is not in `names`."""

    def __init__(self, source: str, names: Collection[str]) -> None:
        self._source = source
        self._code = None
        if any(opening in source for opening in ("{{", "{%", "{#")):
            self._code = _compile(lambda: _SANDBOX.parse(source), names)

    def render(self, **variables: Any) -> str:
        if self._code is None:
            return self._source
        with decimal.localcontext(_ARITHMETIC):
            return strictjson.encodable(_runnable(self._code).render(exact(variables)))


class Expression:
    """Raises ValueError if the source is malformed or uses a name that is not in `names`."""

    def __init__(self, source: str, names: Collection[str]) -> None:
        def parse() -> nodes.Template:
            parser = Parser(_SANDBOX, source, state="variable")
            expression = parser.parse_expression()
            if not parser.stream.eos:
                parser.fail(f"unexpected '{parser.stream.current.value}'")
            target = nodes.Name("outcome", "store")
            return nodes.Template([nodes.Assign(target, expression, lineno=1)], lineno=1)

        self.source = source
        self._code = _compile(parse, names)

    def evaluate(self, variables: dict[str, Any]) -> Any:
        """The variables have been through `exact`: a caller with many matches does that once."""
        with decimal.localcontext(_ARITHMETIC):
            template = _runnable(self._code)
            # Not `make_module`, whose copies cost more than most expressions do.
            context = Context(_SANDBOX, _SANDBOX.globals | variables, None, {})
            for _ in template.root_render_func(context):
                pass
            outcome = context.vars["outcome"]
            if hasattr(outcome, "__next__"):  # `select` and `map` are lazy, and always true
                return list(outcome)
        if isinstance(outcome, Undefined):
            return None
        if callable(outcome):  # `value.isupper` without its () would be true of everything
            raise TypeError("a method was named but not called")
        return outcome
