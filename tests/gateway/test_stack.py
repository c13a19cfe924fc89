"""The frontend runs on an unchanged interpreter, with its own libraries and no others."""

import ast
import re
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
IMPORT_SYSTEM = {"modules", "meta_path", "path_hooks"}


def touches_the_import_system(node):
    if isinstance(node, ast.ImportFrom):
        return node.module == "sys" and any(each.name in IMPORT_SYSTEM for each in node.names)
    return isinstance(node, ast.Attribute) and node.attr in IMPORT_SYSTEM and ast.unparse(node.value) == "sys"


def test_the_source_leaves_the_import_system_alone():
    paths = list((REPO / "frontend").rglob("*.py"))
    assert paths
    assert not [path for path in paths if any(map(touches_the_import_system, ast.walk(ast.parse(path.read_bytes()))))]


def test_the_lock_holds_only_the_frontends_libraries():
    lock = (REPO / "requirements.lock").read_text()
    assert re.findall(r"(?m)^([\w-]+)==", lock) == ["grpcio", "networkx", "protobuf", "typing-extensions"]
    assert "://" not in lock
