"""End a job whose `host run` was killed: `python -m workboard.adapters.host.sentinel JOB_ID HOME`.

Running processes of earlier releases start this module too, so its name and arguments are fixed.
"""

import sys
from pathlib import Path

from workboard.adapters.host import jobs
from workboard.adapters.host.tree import Tree

if __name__ == "__main__":
    job_id, home = sys.argv[1], Path(sys.argv[2])
    if Tree(job_id, home=home).end():
        jobs.forget(home, job_id)
