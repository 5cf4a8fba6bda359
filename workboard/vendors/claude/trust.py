"""The folders that Claude Code trusts. A trusted clone covers its worktrees, and a folder above them does not."""

from pathlib import Path

from workboard.vendors.program import Table
from workboard.vendors.trust import Trust, TrustEntry


class ClaudeTrust(Trust):
    @property
    def file(self) -> Path:
        return self.program.config_files(self.env).mcp_servers

    def verdict(self, settings: Table, folder: Path) -> bool | None:
        """It keeps no refusal: `false` is what it writes for any folder that it has seen."""
        return self.entry(folder).is_in(settings) or None

    def entry(self, folder: Path) -> TrustEntry:
        return TrustEntry(("projects", str(folder), "hasTrustDialogAccepted"), True)
