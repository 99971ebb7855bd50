"""Kills `labrc run` at random times, then resumes it:  python -m benchmarks.kill_campaign [kills]"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.killed_runs import kill_and_resume_run

if __name__ == "__main__":
    rng, outcomes = random.Random(0), Counter()
    with tempfile.TemporaryDirectory() as directory:
        _, full_duration_s = kill_and_resume_run(Path(directory), 60)
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 50):
        with tempfile.TemporaryDirectory() as directory:
            # Figure rendering dominates the time after the first record, so short delays have a higher probability.
            outcomes[
                kill_and_resume_run(Path(directory), full_duration_s * rng.random() * rng.choice([0.2, 0.2, 0.2, 1]))[0]
            ] += 1
    print(
        f"{outcomes.total()} kills lost nothing, and every run resumed. At the kill: {dict(sorted(outcomes.items()))}"
    )
