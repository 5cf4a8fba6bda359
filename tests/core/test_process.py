import pytest

from workboard.core.errors import UnavailableError
from workboard.core.process import Finished, run

URL = "https://s3cret@example.invalid"


def test_a_complaint_has_no_credentials():
    complaint = Finished(128, "", f"could not read Password for '{URL}'").complaint
    assert ("s3cret" in complaint, "example.invalid" in complaint) == (False, True)


def test_a_time_out_names_the_command_without_its_credentials():
    with pytest.raises(UnavailableError, match="did not finish") as raised:
        run(["sh", "-c", "exec sleep 60", URL], timeout=0.05)
    assert "s3cret" not in raised.value.message
