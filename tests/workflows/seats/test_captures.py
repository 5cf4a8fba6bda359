import pytest

from workboard.core.errors import InvalidError
from workboard.core.settings import Settings
from workboard.workflows.seats.screen import MAX_CAPTURE_BYTES, classify_file

CAPTURE = f"{'─' * 40}\n❯ \n{'─' * 40}\n  my status line\n  ? for shortcuts\n"


@pytest.fixture
def settings(tmp_path):
    return Settings.from_env({"WORKBOARD_HOME": str(tmp_path)})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_capture_is_judged_with_no_roster_and_no_board(settings, tmp_path, encoding):
    (tmp_path / "pane").write_text(CAPTURE, encoding)
    assert classify_file(settings, tmp_path / "pane", "claude").state == "idle"


def test_rosters_own_rules_apply(settings, tmp_path):
    (tmp_path / "pane").write_text(CAPTURE)
    settings.roster_path.write_text("[vendors.claude.screen]\nbusy = ['my status']")
    assert classify_file(settings, tmp_path / "pane", "claude").state == "busy"


def test_missing_or_huge_capture_is_refused(settings, tmp_path):
    with pytest.raises(InvalidError, match="No such file"):
        classify_file(settings, tmp_path / "pane", "claude")
    (tmp_path / "pane").write_bytes(b" " * (MAX_CAPTURE_BYTES + 1))
    with pytest.raises(InvalidError, match="larger than the limit"):
        classify_file(settings, tmp_path / "pane", "claude")
