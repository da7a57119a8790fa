"""Jinja's immutable sandbox over JSON data, and the changes to a parsed source that it needs."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any

from jinja2 import Undefined, nodes, pass_environment
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from worker.formats import strictjson
from worker.formats.jinja.blanks import Blank, for_format, is_null, joined, note_read, text
from worker.formats.jinja.filters import FILTERS, TESTS
from worker.formats.strictjson import exact

Path = tuple[str | int, ...]  # a variable's name, then keys and indexes
_GLOBALS = ("range", "dict", "namespace", "cycler", "joiner")
_WITHOUT_KEYS = (str, int, Decimal, list)


class Sandbox(ImmutableSandboxedEnvironment):
    """With `blanks`, a lookup that finds nothing gives a Blank in place of None."""

    intercepted_binops = frozenset({"/", "**", "%"})

    def __init__(self, blanks: bool) -> None:
        super().__init__(finalize=_printed)
        self._blanks = blanks
        self.globals = {name: self.globals[name] for name in _GLOBALS}
        self.filters = FILTERS | _STEPS
        self.tests = TESTS

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict):  # a key named `items` must not turn into the dict's method
            found = obj.get(argument)
            if found is None and self._blanks:
                return Blank(str(argument), absent=argument not in obj)
            return found
        if is_null(obj):
            return obj if self._blanks else None
        found = super().getitem(obj, argument)
        if isinstance(obj, _WITHOUT_KEYS):
            if callable(found) and not isinstance(found, Undefined):
                # `value.isupper` without its () would be true of everything.
                raise TypeError(f"'{argument}' is no key here, but a method that was not called")
            if is_null(found):
                return Blank(str(argument), isinstance(argument, str)) if self._blanks else None
        return found

    def method(self, obj: Any, name: str) -> Any:
        if isinstance(obj, Blank):
            return lambda *_, **__: obj
        method = super().getattr(obj, name)
        if isinstance(obj, str) and name == "join":
            return lambda parts: joined(parts, obj)
        if isinstance(obj, str) and name in ("format", "format_map"):
            return lambda *args, **kwargs: method(
                *map(for_format, args), **{key: for_format(one) for key, one in kwargs.items()}
            )
        return method

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator != "%":
            left, right = Decimal(left) if isinstance(left, int) else exact(left), exact(right)
        elif isinstance(left, str):
            right = tuple(map(for_format, right)) if isinstance(right, tuple) else for_format(right)
        return super().call_binop(context, operator, left, right)


def _printed(value: Any) -> str:
    return strictjson.dumps(value) if isinstance(value, bool) else text(value)


@pass_environment
def _get(sandbox: Sandbox, obj: Any, key: str, path: str, default: Any) -> Any:
    """What is read is the key: neither the object that lacks it, nor the default."""
    note_read(sandbox.getitem(obj, key), path)
    return sandbox.method(obj, "get")(key, default)


# Filters that only `Rewriter` uses: no source can spell their names.
_STEPS: dict[str, Any] = {
    "<get>": _get,
    "<join>": joined,
    "<method>": pass_environment(lambda sandbox, obj, name: sandbox.method(obj, name)),
    "<optional>": lambda value: Blank(value.key) if isinstance(value, Blank) else value,
    "<read>": note_read,
}


def _through(name: str, node: nodes.Node, *constants: Any) -> nodes.Filter:
    arguments = [nodes.Const(one) for one in constants]
    return nodes.Filter(node, name, arguments, [], None, None, lineno=node.lineno)


def _calling_method(call: nodes.Call) -> nodes.Call:
    if isinstance(call.node, nodes.Getattr):
        call.node = _through("<method>", call.node.node, call.node.attr)
    return call


class Rewriter(NodeTransformer):
    """`paths` collects what the source reads of the variables in `names`."""

    def __init__(self, names: Collection[str]) -> None:
        self.paths: list[Path] = []
        self._names = names
        self._in_conditions: dict[int, nodes.Node] = {}  # by id, since nodes compare by content

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, nodes.If | nodes.CondExpr | nodes.For) and node.test:
            self._in_conditions |= {id(one): one for one in node.test.find_all(nodes.Expr)}
        is_computed = isinstance(node, nodes.Getitem) and not isinstance(
            node.arg, nodes.Const | nodes.Slice
        )
        is_lookup = isinstance(node, nodes.Getattr | nodes.Getitem)
        is_optional = is_computed or (is_lookup and id(node) in self._in_conditions)
        if path := self._path(node):
            self.paths.append(path)
            node = _calling_method(node) if isinstance(node, nodes.Call) else node
            node = _through("<read>", node, spelled(path))
        else:
            node = super().visit(node)
        return _through("<optional>", node) if is_optional else node

    def _path(self, node: nodes.Node) -> Path:
        match node:
            case nodes.Name(name=name, ctx="load") if name in self._names:
                return (name,)
            case (
                nodes.Getattr(node=parent, attr=step)
                | nodes.Getitem(node=parent, arg=nodes.Const(value=str(step) | int(step)))
                | nodes.Call(
                    node=nodes.Getattr(node=parent, attr="get"), args=[nodes.Const(value=str(step))]
                )
            ) if not isinstance(parent, nodes.Call) and (above := self._path(parent)):
                return (*above, step)
        return ()

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        match node:
            case nodes.Call(
                node=nodes.Getattr(node=parent, attr="get"),
                args=[nodes.Const(value=str(key)), default],
            ) if not isinstance(parent, nodes.Call) and (above := self._path(parent)):
                self.paths.append(above)
                step = _through("<get>", parent, key, spelled((*above, key)))
                step.args.append(self.visit(default))
                return step
        return self.generic_visit(_calling_method(node))

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if len(node.ops) > 1 or node.ops[0].op not in ("in", "notin"):
            return node
        test = nodes.Test(node.expr, "in", [node.ops[0].expr], [], None, None, lineno=node.lineno)
        return test if node.ops[0].op == "in" else nodes.Not(test, lineno=node.lineno)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _through("<join>", self.visit(nodes.List(node.nodes, lineno=node.lineno)))

    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        return _through("float", node) if isinstance(node.value, float) else node


def spelled(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
