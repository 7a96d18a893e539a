"""How often a default loses to a plain fit, or flatters itself, on tables drawn at random."""

import warnings

from benchmarks.scenarios import failures

# No default was tuned on these.
SEEDS = range(11_000, 11_100)


def run() -> None:
    print(f"\nThe defaults on the scenarios of seeds {SEEDS[0]} to {SEEDS[-1]}\n")
    count = 0
    with warnings.catch_warnings(action="ignore"):
        for failure in failures(SEEDS):
            count += 1
            print(f"- {failure}", flush=True)
    print(f"\n{count} of {len(SEEDS)} fail.")
