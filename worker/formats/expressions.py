"""Templates and expressions: one language, Jinja's immutable sandbox, over JSON data."""

import decimal
from collections.abc import Callable, Collection
from functools import lru_cache
from types import CodeType
from typing import Any

from jinja2 import TemplateSyntaxError, meta, nodes
from jinja2.parser import Parser
from jinja2.runtime import Context

from worker.errors import hint
from worker.formats import strictjson
from worker.formats.jinja.blanks import data
from worker.formats.jinja.sandbox import Path, Rewriter, Sandbox
from worker.formats.jinja.slips import refuse_slips
from worker.formats.strictjson import exact

_ARITHMETIC = decimal.Context(prec=100)
_TEMPLATES, _EXPRESSIONS = Sandbox(blanks=True), Sandbox(blanks=False)


def _compile(
    sandbox: Sandbox, parse: Callable[[], nodes.Template], names: Collection[str]
) -> tuple[CodeType, tuple[Path, ...]]:
    try:
        tree = parse()
        refuse_slips(tree)
        rebound = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
        rewriter = Rewriter(names)
        tree = rewriter.visit(tree).set_environment(sandbox)
        used = meta.find_undeclared_variables(tree)
        if unknown := sorted(used - set(names)):
            raise ValueError(f"unknown name '{unknown[0]}'.{hint(unknown[0], names)}")
        paths = (path[:1] if path[0] in rebound else path for path in rewriter.paths)
        return sandbox.compile(tree), tuple(dict.fromkeys(paths))
    except TemplateSyntaxError as error:
        raise ValueError(f"not valid Jinja: {str(error.message).rstrip('.')}.") from None
    except (RecursionError, SyntaxError):
        raise ValueError("nested too deeply.") from None


@lru_cache(maxsize=512)
def _runnable(sandbox: Sandbox, code: CodeType) -> Any:
    """Definitions keep only the code, which the garbage collector never has to visit.

    Jinja's own objects, for a thousand intents, make each full collection stall the event loop.
    """
    return sandbox.template_class.from_code(sandbox, code, sandbox.globals)


class Template:
    """Raises ValueError if the source is malformed or uses a name that is not in `names`.

    `paths` has what the source reads of those names, as far as it spells that out.
    """

    def __init__(self, source: str, names: Collection[str]) -> None:
        self._source = source
        self._code = None
        self.paths: tuple[Path, ...] = ()
        if any(opening in source for opening in ("{{", "{%", "{#")):
            self._code, self.paths = _compile(_TEMPLATES, lambda: _TEMPLATES.parse(source), names)

    def render(self, **variables: Any) -> str:
        if self._code is None:
            return self._source
        with decimal.localcontext(_ARITHMETIC):
            return strictjson.encodable(_runnable(_TEMPLATES, self._code).render(exact(variables)))


def parse_expression(source: str) -> nodes.Expr:
    """Raises TemplateSyntaxError."""
    if source.lstrip().startswith("{{"):
        raise TemplateSyntaxError("an expression is written without {{ and }}", 1)
    parser = Parser(_EXPRESSIONS, source, state="variable")
    expression = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected '{parser.stream.current.value}'")
    return expression


def _as_keys(node: nodes.Node) -> tuple[str, ...] | None:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=parent, attr=key)
            | nodes.Getitem(node=parent, arg=nodes.Const(value=str(key)))
        ) if above := _as_keys(parent):
            return (*above, key)
    return None


def _only_gathers(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Dict):
        return all(isinstance(p.key, nodes.Const) and _only_gathers(p.value) for p in node.items)
    return isinstance(node, nodes.Const) or bool(_as_keys(node))


class Expression:
    """Raises ValueError if the source is malformed or uses a name that is not in `names`.

    `keys` is set where the whole of it is a name and keys below that, such as `row.body`.
    `only_gathers` also holds for an object of such, and so wherever no value is reworked.
    """

    keys: tuple[str, ...] | None
    only_gathers: bool

    def __init__(self, source: str, names: Collection[str]) -> None:
        def parse() -> nodes.Template:
            expression, target = parse_expression(source), nodes.Name("outcome", "store")
            self.keys, self.only_gathers = _as_keys(expression), _only_gathers(expression)
            return nodes.Template([nodes.Assign(target, expression, lineno=1)], lineno=1)

        self.source = source
        self._code, self.paths = _compile(_EXPRESSIONS, parse, names)

    def reads(self, place: Path) -> bool:
        """Whether its outcome may depend on what is there, or below."""
        return any(path[: len(place)] == place[: len(path)] for path in self.paths)

    def evaluate(self, variables: dict[str, Any]) -> Any:
        """The variables have been through `exact`: a caller with many matches does that once."""
        with decimal.localcontext(_ARITHMETIC):
            template = _runnable(_EXPRESSIONS, self._code)
            # Not `make_module`, whose copies cost more than most expressions do.
            context = Context(_EXPRESSIONS, _EXPRESSIONS.globals | variables, None, {})
            for _ in template.root_render_func(context):
                pass
            outcome = context.vars["outcome"]
            return outcome if isinstance(outcome, bool) else data(outcome)
