import pytest

from workboard.vendors.claude import diagnosis as claude
from workboard.vendors.codex import diagnosis as codex
from workboard.vendors.copilot import diagnosis as copilot
from workboard.vendors.gemini import diagnosis as gemini


@pytest.fixture(autouse=True)
def _own_machine(tmp_path, monkeypatch):
    """The user's home is the test's folder, and an administrator's settings are in its `managed`."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WORKBOARD_TMUX_SOCKET", str(tmp_path / "tmux"))
    for name in ("GITHUB_SHA", "SSH_AUTH_SOCK"):
        monkeypatch.delenv(name, raising=False)
    for module in (claude, codex, copilot, gemini):
        monkeypatch.setattr(module, "MANAGED", tmp_path / "managed")
