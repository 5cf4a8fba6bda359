"""The folders that Copilot CLI trusts. A folder covers all that is below it, and a clone also covers its worktrees."""

from pathlib import Path

from workboard.vendors.program import Table
from workboard.vendors.trust import Trust, TrustEntry

_KEY = "trustedFolders"


class CopilotTrust(Trust):
    @property
    def file(self) -> Path:
        return self.program.config_folder(self.env) / "config.json"

    def verdict(self, settings: Table, folder: Path) -> bool | None:
        """It keeps no refusal."""
        trusted = settings.get(_KEY)
        paths = [Path(each) for each in trusted if isinstance(each, str)] if isinstance(trusted, list) else []
        return any(path.is_absolute() and folder.is_relative_to(path.resolve()) for path in paths) or None

    def entry(self, folder: Path) -> TrustEntry:
        return TrustEntry((_KEY,), str(folder), listed=True)
