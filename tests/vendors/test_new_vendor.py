"""A vendor with hooks and a meter is one profile and one module."""

import ast
import json
import re
import subprocess
from pathlib import Path

import pytest

import workboard
from tests.support.world import finish
from workboard.vendors.program import programs
from workboard.workflows.seats import hook_log

PACKAGE = Path(workboard.__file__).parent
PROFILE = 'command = "acme"\nusage_format = "acme"\n'
MODULE = """
from workboard.vendors.hooks import HookKind
from workboard.vendors.program import ConfigFiles, Program


class Acme(Program):
    folder_name = ".acme"
    folder_variable = "ACME_DIR"
    events = {"Asked": HookKind.RECEIPT}

    def config_files(self, env):
        folder = self.config_folder(env)
        return ConfigFiles(folder / "hooks.json", folder / "ACME.md", folder / "mcp.json")

    def meter_source(self, request):
        return str(self.config_folder(request.env) / "used")

    def read_meter(self, request):
        from workboard.core.quota import Sample, Window

        with open(self.meter_source(request)) as file:
            return [Sample(request.now, (Window(None, float(file.read())),), "one")]


PROGRAM = Acme()
"""


def with_acme(folder):
    """Make a package of links to the real one's files, with the two more."""
    for source in (PACKAGE, PACKAGE / "vendors"):
        copy = folder / source.relative_to(PACKAGE.parent)
        copy.mkdir(parents=True)
        for path in source.iterdir():
            if path.name not in ("vendors", "__pycache__"):
                (copy / path.name).symlink_to(path)
    (copy / "acme.toml").write_text(PROFILE)
    (copy / "acme").mkdir()
    (copy / "acme/__init__.py").write_text(MODULE)
    return folder


@pytest.mark.slow
def test_two_files_give_a_vendor_setup_hooks_and_a_meter(world, tmp_path):
    env = {"PYTHONPATH": str(with_acme(tmp_path / "source")), "HOME": str(tmp_path)}
    folder = tmp_path / "acme"
    with (world.home / "roster.toml").open("a") as roster:
        roster.write(f'x = {{ vendor = "acme" }}\n[vendors.acme]\nenv.ACME_DIR = "{folder}"\n')

    def run(*argv):
        done = finish(world.spawn("workboard", *argv, "--json", env=env))
        assert done.code == 0, done
        return done.json

    assert sorted(Path(path).name for path in run("setup", "acme")["changed"]) == ["ACME.md", "hooks.json", "mcp.json"]
    [[group]] = json.loads((folder / "hooks.json").read_text())["hooks"].values()
    event = json.dumps({"hook_event_name": "Asked", "prompt": "Row 7"})
    hook_env = env | world.env | {"WORKBOARD_SEAT": "x"}
    subprocess.run(group["hooks"][0]["command"], shell=True, input=event, text=True, env=hook_env, check=True)
    assert hook_log.read(world.home, "x").received("Row 7")

    (folder / "used").write_text("97")
    acme = run("budget")["vendors"][0]
    assert (acme["vendor"], acme["state"], acme["left_percent"]) == ("acme", "low", 3)


def test_no_code_but_a_vendors_own_names_it():
    """Comments and docstrings may give one as an example, as may the starter roster."""
    named = re.compile("|".join(programs()), re.IGNORECASE)
    found = set()
    for path in PACKAGE.rglob("*.py"):
        if path.parent.name in programs() or not named.search(text := path.read_text()):
            continue
        nodes = list(ast.walk(ast.parse(text)))
        prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            words = [value for _, value in ast.iter_fields(node) if isinstance(value, str) and id(node) not in prose]
            if any(named.search(word) and not word.startswith("# ") for word in words):
                found.add(str(path.relative_to(PACKAGE)))
    assert found == set()
