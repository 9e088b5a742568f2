import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def private_imports(source, folder):
    return [
        f"{node.module}.{name.name}"
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.rpartition(".")[0] != folder
        for name in node.names
        if name.name.startswith("_") and not name.name.endswith("__")
    ]


def test_no_private_name_is_imported_from_another_folder():
    assert private_imports("from verify.claims.related.cca import _SUM", "verify.checks") == [
        "verify.claims.related.cca._SUM"
    ]
    for path in (path for package in ("topicsim", "contrastive", "verify") for path in (ROOT / package).rglob("*.py")):
        assert not private_imports(path.read_text("utf-8"), ".".join(path.parent.relative_to(ROOT).parts)), path
