"""The pinned releases of the real agent programs, fresh from their makers' npm packages."""

from tests.support import tools

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "copilot": "@github/copilot@1.0.102",
    "opencode": "opencode-ai@1.19.5",
    "grok": "@vibe-kit/grok-cli@0.0.34",
}
# Codex's sandbox is bubblewrap.
RUNTIME = ("nodejs=22.22.3", "bubblewrap=0.11.1")


def folders(vendors):
    """What to put on PATH to run these vendors' programs."""
    runtime = tools.conda(*RUNTIME)
    return [*(tools.npm(PACKAGES[vendor], node=runtime) / "node_modules/.bin" for vendor in vendors), runtime]
