"""A few of the faults of `benchmarks.faults`, through the same trials."""

import random
from pathlib import Path

from benchmarks.faults import fault_rig, run_trials

FAULTS = [
    ("actor", "segment"),
    ("driver", "upload"),
    ("cut reply", "verify"),
    ("node", "frames"),
    ("replace", "scan"),
    ("throttle", "receipt"),
]


def test_faults_lose_nothing_and_double_nothing():
    with fault_rig("moto", Path("/tmp")) as rig:
        assert sorted(run_trials(rig, FAULTS, random.Random(0), together=6)) == sorted(FAULTS)
