"""The defaults on tables drawn at random. `make bench SUITES=scenarios` runs a hundred."""

import pytest

from benchmarks.scenarios import scenario, verdicts

# The first that are small and have copied rows, and the first small ones that do not.
SEEDS = [1, 2, 3, 8, 11, 18, 35]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_default_trails_no_plain_fit_and_reports_its_real_error(seed):
    assert [(what, figure) for what, figure, passes in verdicts(scenario(seed)) if not passes] == []
