"""The rules of style that ruff has none for. `python tests/test_style.py [PATH ...]` lists what breaks them."""

import ast
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
MOST_PACKED = 5 / 1000  # assignments in each line, as in tinygp, diffrax, BlackJAX and skglm
MOST_ANY = 0.05  # of annotations


def is_packed(node):
    """`a, b = 1, 2`, unless it swaps or rotates names."""
    if not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Tuple):
        return False
    target = node.targets[0]
    if not isinstance(target, ast.Tuple):
        return False
    return set(map(ast.unparse, target.elts)) != set(map(ast.unparse, node.value.elts))


def is_chained_conditional(node):
    return isinstance(node, ast.IfExp) and ast.IfExp in (type(node.body), type(node.orelse))


def is_list_times_condition(node):
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Mult):
        return False
    is_condition = isinstance(node.right, ast.Compare | ast.BoolOp) or ast.unparse(node.right).startswith(
        ("bool(", "not ")
    )
    return is_condition and isinstance(node.left, ast.List | ast.Tuple | ast.Constant | ast.JoinedStr)


def is_walrus(node):
    return isinstance(node, ast.NamedExpr)


def annotation_of(node):
    return getattr(node, "annotation", None) or getattr(node, "returns", None)


def is_any(node):
    """An annotation that mentions `Any`, or an alias that does."""
    written = node.value if isinstance(node, ast.Assign) else annotation_of(node)
    return written is not None and any(getattr(part, "id", "") == "Any" for part in ast.walk(written))


def files_under(root):
    return [root] if root.is_file() else sorted(root.rglob("*.py"))


def places(rule, root=SOURCE):
    nodes = ((path, node) for path in files_under(root) for node in ast.walk(ast.parse(path.read_bytes())))
    return [f"{path}:{node.lineno}" for path, node in nodes if rule(node)]


def test_one_fact_to_a_line():
    lines = sum(len(path.read_bytes().splitlines()) for path in files_under(SOURCE))
    assert len(places(is_packed)) <= MOST_PACKED * lines


def test_annotations_are_real_types():
    assert len(places(is_any)) < MOST_ANY * len(places(annotation_of))


@pytest.mark.parametrize("rule", [is_chained_conditional, is_list_times_condition, is_walrus])
def test_no_step_hides_in_an_expression(rule):
    assert places(rule) == []


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (is_packed, "a, b = b, 2"),
        (is_chained_conditional, "a if b else c if d else e"),
        (is_list_times_condition, "[a] * (b > 0)"),
        (is_walrus, "(a := 1)"),
        (is_any, "def f(a: dict[str, Any]): ..."),
    ],
)
def test_each_rule_sees_its_fault(rule, code, tmp_path):
    (tmp_path / "faulty.py").write_text(code)
    assert len(places(rule, tmp_path)) == 1


if __name__ == "__main__":
    for root in map(Path, sys.argv[1:] or [SOURCE]):
        for rule in (is_packed, is_chained_conditional, is_list_times_condition, is_walrus, is_any):
            for place in places(rule, root):
                print(place, rule.__name__)
