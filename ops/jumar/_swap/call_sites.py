"""Finds the calls in a function's source, and makes a copy in which some of them are redirected.

A gated MLP, a rotary embedding and a loss are not layers, but calls inside a layer's code. The copy
is that same code, with the same globals, closure and line numbers. A chosen call `f(x)` becomes
`handler(self, f, x)`, so the handler sees what `f` is at that moment, and can always just call it.
"""

import ast
import copy
import dis
import functools
import linecache
from collections.abc import Callable, Iterator, Mapping
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from jumar._swap.refusal import RefusalError

_HANDLERS, _MULTIPLY = "_jumar_handlers", "_jumar_multiply"
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CONDITIONALS = (ast.IfExp, ast.BoolOp)
# The compiler adds or leaves out these instructions by what else is in the file.
_PADDING = ("PUSH_NULL", "NOP", "EXTENDED_ARG", "COPY_FREE_VARS")

Place = tuple[int, int, int | None, int | None]


class Site(NamedTuple):
    """A call of a name or of its attributes, such as `self.act_fn(x)` or `F.silu(x)`."""

    place: Place
    path: tuple[str, ...]  # A path from the method's first parameter begins with "self".
    argument_count: int
    # These are the keyword arguments if all are literals, and otherwise None.
    keywords: tuple[tuple[str, Any], ...] | None
    product: Place | None  # This is the multiplication that is the only use of the result, if any.
    is_kept: bool  # The result is assigned to an attribute.


def _place(node: ast.expr) -> Place:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _walk(node: ast.AST, skipped: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """Leaves out inner scopes, and the nodes of the skipped types."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _SCOPES + _COMPREHENSIONS + skipped):
            yield child
            yield from _walk(child, skipped)


@functools.lru_cache(maxsize=16)
def _definitions(source: str) -> dict[tuple[str, int], ast.FunctionDef]:
    try:
        nodes = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)]
    except (SyntaxError, ValueError):
        return {}
    return {(n.name, min([n.lineno, *(d.lineno for d in n.decorator_list)])): n for n in nodes}


@functools.lru_cache(maxsize=1024)
def _definition(code: CodeType, file: str) -> ast.FunctionDef | None:
    """It takes the file too, because code from two files can be equal."""
    return _definitions("".join(linecache.getlines(file))).get((code.co_name, code.co_firstlineno))


def _names(node: ast.AST, name: str, context: type = ast.expr_context) -> list[ast.Name]:
    found = (n for n in ast.walk(node) if isinstance(n, ast.Name))
    return [n for n in found if n.id == name and isinstance(n.ctx, context)]


def _products(node: ast.AST, skipped: tuple[type, ...] = ()) -> dict[ast.AST, ast.BinOp]:
    """Maps each operand of a multiplication to that multiplication."""
    binary = (n for n in _walk(node, skipped) if isinstance(n, ast.BinOp))
    return {side: n for n in binary if isinstance(n.op, ast.Mult) for side in (n.left, n.right)}


def _products_of_variables(function: ast.FunctionDef) -> dict[ast.AST, ast.BinOp]:
    """Finds `a = f(x)`, where the next use of `a` is a multiplication, and is its last."""
    found: dict[ast.AST, ast.BinOp] = {}
    blocks = [getattr(n, "body", []) for n in (function, *_walk(function))]
    blocks += [n.orelse for n in _walk(function) if isinstance(n, ast.If)]
    for block in (block for block in blocks if isinstance(block, list)):
        for index, statement in enumerate(block):
            if not (isinstance(statement, ast.Assign) and len(statement.targets) == 1):
                continue
            name = getattr(statement.targets[0], "id", "")
            for later in block[index + 1 :] if name else ():
                if not isinstance(later, (ast.Assign, ast.Return)):
                    break
                if not _names(later, name):
                    continue
                uses, products = _names(later, name, ast.Load), _products(later, _CONDITIONALS)
                is_dead = isinstance(later, ast.Return) or bool(_names(later, name, ast.Store))
                is_dead = is_dead or _names(function, name, ast.Load) == uses
                if is_dead and len(uses) == 1 and uses[0] in products:
                    found[statement.value] = products[uses[0]]
                break
    # A handler or another scope could see the variable, in a function that has these.
    unsafe = (ast.Try, ast.Global, ast.Nonlocal, ast.Lambda, ast.FunctionDef, ast.Yield)
    has_unsafe = any(isinstance(n, unsafe) for n in ast.walk(function) if n is not function)
    return {} if has_unsafe or _names(function, "locals") else found


def _may_change_argument(body: ast.AST, call: ast.Call, product: ast.BinOp) -> bool:
    """Says whether code between the call and its product could write to the call's argument."""
    argument = call.args[0] if call.args else None
    while isinstance(argument, ast.Subscript):
        argument = argument.value
    if not isinstance(argument, ast.Name):
        return False
    return any(
        _place(call)[2:] <= _place(node)[:2] < _place(product)[2:] and _names(node, argument.id)
        for node in _walk(body)
        if isinstance(node, ast.Call)
        or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
    )


def _path(node: ast.expr, code: CodeType) -> tuple[str, ...] | None:
    if isinstance(node, ast.Attribute):
        start = _path(node.value, code)
        return start and (*start, node.attr)
    if not isinstance(node, ast.Name):
        return None
    if node.id == code.co_varnames[0]:
        return ("self",)
    return None if node.id in (*code.co_varnames, *code.co_cellvars, "self") else (node.id,)


@functools.lru_cache(maxsize=1024)
def _sites(code: CodeType, file: str) -> tuple[Site, ...]:
    function = _definition(code, file)
    if function is None or _names(function, code.co_varnames[0], ast.Store):
        return ()
    body = ast.Module(function.body, [])
    products, sites = _products(body) | _products_of_variables(function), []
    assignments = (node for node in _walk(body) if isinstance(node, ast.Assign))
    kept = {n.value for n in assignments if any(isinstance(t, ast.Attribute) for t in n.targets)}
    for call in (node for node in _walk(body) if isinstance(node, ast.Call)):
        if path := _path(call.func, code):
            literals = [(k.arg, k.value) for k in call.keywords]
            keywords = tuple((k, v.value) for k, v in literals if k and isinstance(v, ast.Constant))
            product = products.get(call)
            if product and _may_change_argument(body, call, product):
                product = None
            sites.append(
                Site(
                    _place(call),
                    path,
                    len(call.args),
                    keywords if len(keywords) == len(literals) else None,
                    _place(product) if product else None,
                    call in kept,
                )
            )
    return tuple(sorted(sites, key=lambda site: site.place[:2]))


def wrapped_by(function: FunctionType) -> list[FunctionType]:
    """Returns the function, and then each one that a decorator holds in the closure of the last."""
    inner = vars(function).get("__wrapped__")
    cells = [cell for cell in function.__closure__ or () if cell != CellType()]
    if isinstance(inner, FunctionType) and any(cell.cell_contents is inner for cell in cells):
        return [function, *wrapped_by(inner)]
    return [function]


def has_source(function: FunctionType) -> bool:
    return _definition(function.__code__, function.__code__.co_filename) is not None


def sites_of(method: FunctionType) -> tuple[Site, ...]:
    code = method.__code__
    return _sites(code, code.co_filename) if code.co_argcount else ()


class _Redirector(ast.NodeTransformer):
    def __init__(self, receiver: str, sites: list[Site], products: set[Place | None]) -> None:
        self.receiver, self.products = receiver, products
        self.places = [site.place for site in sites]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if _place(node) not in self.places:
            return node
        index = ast.Constant(self.places.index(_place(node)))
        handler = ast.Subscript(ast.Name(_HANDLERS, ast.Load()), index, ast.Load())
        arguments = [ast.Name(self.receiver, ast.Load()), node.func, *node.args]
        return ast.copy_location(ast.Call(handler, arguments, node.keywords), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if _place(node) not in self.products:
            return node
        call = ast.Call(ast.Name(_MULTIPLY, ast.Load()), [node.left, node.right], [])
        return ast.copy_location(call, node)


def _inner(code: CodeType, name: str) -> CodeType:
    return next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)


def _compiled(definition: ast.FunctionDef, like: FunctionType) -> CodeType:
    """Compiles it in a class and a function, which give it its private names and free variables."""
    code, owner = like.__code__, ["_", *like.__qualname__.split(".")][-2]
    owner = owner if owner.isidentifier() else "_"
    free = [name for name in code.co_freevars if name != "__class__"]
    # A class statement would make its name a variable of the function around it.
    scope = "pass" if owner in free else f"global {owner}"
    module = ast.parse(
        f"def scope({', '.join([*free, _HANDLERS, _MULTIPLY])}):\n {scope}\n class {owner}: pass"
    )
    module.body[0].body[1].body = [definition]  # type: ignore[attr-defined]
    compiled = compile(ast.fix_missing_locations(module), code.co_filename, "exec")
    return _inner(_inner(_inner(compiled, "scope"), owner), code.co_name)


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    def operand(step: dis.Instruction) -> Any:
        if isinstance(step.argval, CodeType):
            return _instructions(step.argval)
        # Python 3.10 loads each inner function's qualified name.
        is_name = isinstance(step.argval, str) and "<locals>" in step.argval
        return None if is_name or step.opcode in dis.hasjrel + dis.hasjabs else step.argval

    steps = (step for step in dis.get_instructions(code) if step.opname not in _PADDING)
    return [(step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(step)) for step in steps]


def _copy_of(function: FunctionType, code: CodeType, cells: Mapping[str, CellType]) -> FunctionType:
    known = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple({**known, **cells}[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(made, function)
    return made


def redirected(
    method: FunctionType,
    handlers: Mapping[Site, Callable[..., Any]],
    products: set[Place | None],
    multiply: Callable[[Any, Any], Any],
) -> FunctionType:
    """Copies the method with its decorators. `multiply` takes the place of `*` at `products`."""
    *wrappers, function = wrapped_by(method)
    code = function.__code__
    definition: Any = copy.deepcopy(_definition(code, code.co_filename))
    if _instructions(_compiled(definition, function)) != _instructions(code):
        raise RefusalError("has source that differs from the code that is running")
    _Redirector(code.co_varnames[0], list(handlers), products).visit(definition)
    cells = {_HANDLERS: CellType(tuple(handlers.values())), _MULTIPLY: CellType(multiply)}
    made = _copy_of(function, _compiled(definition, function), cells)
    for wrapper in reversed(wrappers):
        pairs = zip(wrapper.__code__.co_freevars, wrapper.__closure__ or (), strict=True)
        held = [n for n, cell in pairs if cell != CellType() and cell.cell_contents is function]
        made = _copy_of(wrapper, wrapper.__code__, dict.fromkeys(held, CellType(made)))
        function = wrapper
    return made
