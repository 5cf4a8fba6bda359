"""Run the real agent programs where they can reach nothing but the mock model API.

Everything started through a `Rig` has an environment built from nothing, an empty home, a made-up key, and a network
namespace whose only interface is loopback. Unix sockets cross that border, so the board and tmux are still reachable.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import agent_programs
from tests.support.model_api.script import Script
from workboard.core.files import write_whole

PROJECT = Path(__file__).parents[2]
KEY = "made-up-key-for-the-mock-0000"

CODEX_CONFIG = """\
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
"""
GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class Rig:
    def __init__(self, folder, holder, url, path):
        # Held open, so that no later namespace can get the same number.
        self._namespace = os.open(f"/proc/{holder}/ns/net", os.O_RDONLY)
        self._network = _network(holder)
        assert self._network not in (None, _network(os.getpid())), "the rig has no network namespace of its own"
        self.holder = holder
        self.folder = folder
        self.home = folder / "home"
        self.model = Script(folder)
        self.tmux_socket = folder / "tmux"
        self.enter = ["nsenter", f"--target={holder}", "--net"]
        if os.geteuid() != 0:
            self.enter += ["--user", "--preserve-credentials"]
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": os.pathsep.join(map(str, path)),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "WORKBOARD_TMUX_SOCKET": str(self.tmux_socket),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MOCK_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/copilot",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "gpt-4.1",
            "GROK_BASE_URL": f"{url}/v1",
            "GROK_API_KEY": KEY,
            "OPENCODE_CONFIG_CONTENT": json.dumps(_opencode_config(url)),
            **{f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")},
        }
        (folder / "tmp").mkdir()
        onboarded = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
        write_whole(self.home / ".claude.json", json.dumps(onboarded))
        write_whole(self.home / ".codex/config.toml", CODEX_CONFIG.format(url=url))
        write_whole(self.home / ".gemini/settings.json", json.dumps(GEMINI_SETTINGS, indent=2))

    def subscribe(self):
        """Sign Claude Code in as a subscriber, since it reports no quota for an API key."""
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = self.env.pop("ANTHROPIC_API_KEY")

    def run(self, *argv, cwd=None, env=None, stdin="", timeout=180):
        """Run a program inside. `env` adds to the rig's own variables."""
        return subprocess.run(
            [*self.enter, *map(str, argv)],
            cwd=cwd or self.home,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def tmux(self, *argv):
        done = self.run("tmux", "-u", "-f", os.devnull, "-S", self.tmux_socket, *argv)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def stop(self):
        """End what was started here. Programs detach and change their environment, but can't leave the namespace."""
        while started := [each for each in psutil.process_iter() if _network(each.pid) == self._network]:
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.05)
        os.close(self._namespace)


def _opencode_config(url):
    mock = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1", "apiKey": KEY}}
    return {"share": "disabled", "provider": {"mock": mock | {"models": {"one": {"name": "Mock One"}}}}}


def _network(pid):
    """None for a process that has ended, or is another user's."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()


@contextmanager
def open_rig(*vendors):
    """A rig with these vendors' programs on its PATH, installed on first use."""
    isolate = _isolating_command()
    # Short, for the sockets in it, and outside /tmp, where Codex's sandbox would let every write through.
    folder = Path(tempfile.mkdtemp(prefix="wb-rig-", dir="/var/tmp"))
    try:
        path = [*agent_programs.folders(vendors), Path(sys.executable).parent, _system_programs(folder)]
        serve = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", "tests.support.model_api"]
        env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*isolate, *serve, folder], cwd=PROJECT, env=env, **pipes) as server:
            rig = Rig(folder, server.pid, f"http://127.0.0.1:{int(server.stdout.readline())}", path)
            try:
                yield rig
            finally:
                rig.stop()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _isolating_command():
    command = ["unshare", "--net"]
    if os.geteuid() != 0:
        command += ["--map-current-user", "--keep-caps"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("the real agent programs run only in a network namespace, and this machine can't make one")
    return command


def _system_programs(folder):
    """Link the system's programs, leaving out any agent program that the machine has of its own."""
    links = folder / "bin"
    links.mkdir()
    found = {path.name: path for place in ("/bin", "/usr/bin") for path in Path(place).iterdir()}
    found |= {name: shutil.which(name) for name in ("git", "tmux")}
    for name in found.keys() - agent_programs.PACKAGES.keys():
        (links / name).symlink_to(found[name])
    return links
