"""The folders that Gemini CLI trusts. A folder covers all that is below it, and a clone doesn't cover its worktrees."""

from pathlib import Path

from workboard.vendors.program import Table
from workboard.vendors.trust import Trust, TrustEntry

_VERDICTS = {"TRUST_FOLDER": True, "TRUST_PARENT": True, "DO_NOT_TRUST": False}


class GeminiTrust(Trust):
    by_clone = False

    @property
    def file(self) -> Path:
        moved = self.env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        return Path(moved) if moved else self.program.config_folder(self.env) / "trustedFolders.json"

    def verdict(self, settings: Table, folder: Path) -> bool | None:
        """Of the rules that cover the folder, the one with the longest path decides."""
        for path in sorted(settings, key=len, reverse=True):
            covered = Path(path).parent if settings[path] == "TRUST_PARENT" else Path(path)
            if folder.is_relative_to(covered.resolve()):
                return _VERDICTS.get(str(settings[path]))
        return None

    def entry(self, folder: Path) -> TrustEntry:
        return TrustEntry((str(folder),), "TRUST_FOLDER")
