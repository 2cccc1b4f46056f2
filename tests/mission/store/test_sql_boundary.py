import ast
from pathlib import Path

ROOT = Path(__file__).parents[3]
PACKAGES = ("api", "app", "connectors", "geo", "mission", "models", "pipelines", "schemas", "streaming", "transforms")
ALLOWED_PATHS = (ROOT / "mission/store", ROOT / "streaming/brokers/disk_queue.py")  # the queue has its own databases


def executes_sql(path):
    return any(
        isinstance(node, ast.Attribute) and node.attr in ("execute", "executemany", "executescript")
        for node in ast.walk(ast.parse(path.read_bytes()))
    )


def test_only_the_store_executes_sql():
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py") if executes_sql(path)]
    assert ROOT / "mission/store/contacts.py" in paths
    assert [path for path in paths if not any(map(path.is_relative_to, ALLOWED_PATHS))] == []
