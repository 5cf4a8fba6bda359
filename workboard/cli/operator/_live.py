"""What the two live screens share."""

import os
from typing import NoReturn

from workboard.cli import output


def leave() -> NoReturn:
    """An ordinary exit would wait for the readings under way, and a host that is down takes long to say so."""
    output.flush()
    os._exit(0)
