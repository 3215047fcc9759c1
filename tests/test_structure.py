"""The shape of the package, and what each command costs to start."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import gateway
from gateway.demo.shop import SPEC_PATH

ROOT = Path(gateway.__file__).parent
LEVELS = {
    "__init__": 5,
    "__main__": 5,
    "cli": 5,
    "server": 5,
    "demo": 5,
    "blocking": 5,
    "agent": 4,
    "calls": 3,
    "tools": 2,
    "spec": 1,
}


def test_imports_point_only_down():
    upward = [
        f"{path.relative_to(ROOT)} imports {node.module}"
        for path in ROOT.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        and node.module.startswith("gateway.")
        and LEVELS.get(node.module.split(".")[1], 0)
        > LEVELS.get(path.relative_to(ROOT).parts[0].removesuffix(".py"), 0)
    ]
    assert upward == []


def test_every_public_name_can_be_imported():
    assert [name for name in gateway.__all__ if not hasattr(gateway, name)] == []


HEAVY = {"openai", "mcp", "openapi_core", "rich", "prompt_toolkit", "pydantic", "opentelemetry"}
NETWORK = {"asyncio", "httpx", "aiohttp", "jsonschema"}


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], HEAVY | NETWORK | {"msgspec", "yaml"}),
        (["export", SPEC_PATH], HEAVY | NETWORK),
        (["tools", SPEC_PATH, "--search", "order"], HEAVY | NETWORK),
        (["check", SPEC_PATH], HEAVY | NETWORK),
        (["log"], HEAVY | NETWORK - {"asyncio"}),
        (["call", SPEC_PATH, "getOrder", '{"id": 1}', "--dry-run"], HEAVY),
    ],
)
def test_a_command_imports_only_what_it_uses(arguments, unwanted, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "gateway", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & unwanted == set()
