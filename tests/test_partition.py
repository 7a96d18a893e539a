"""Dividing a table into training, quiz and test rows."""

import numpy as np
import pytest

import treewright as tw
from tables import recorded


@pytest.mark.parametrize("case", recorded("partition"), ids=lambda c: f"{c['rows']}-{c['seed']}")
def test_a_seed_gives_the_rows_that_r_gives(case):
    table = {"row": np.arange(case["rows"])}
    parts = tw.divide_train_test(table, case["prop_train"], case["prop_quiz"], case["seed"])
    assert set(parts._fields) == set(case["parts"])
    for name, expected in case["parts"].items():
        rows = getattr(parts, name)["row"]
        first = rows[: len(expected["first_rows"])].tolist()
        assert {"size": len(rows), "first_rows": first, "sum_of_rows": rows.sum()} == expected


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_parts_keep_the_type_of_the_table(backend):
    data = tw.datasets.iris(backend)
    expected = tw.divide_train_test(tw.datasets.iris(), seed=1)
    for part, columns in zip(tw.divide_train_test(data, seed=1), expected, strict=True):
        assert type(part) is type(data)
        assert np.asarray(part["Sepal.Length"]).tolist() == columns["Sepal.Length"].tolist()


@pytest.mark.parametrize("seed", range(10))
def test_each_stratum_gets_its_share(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(20, 500))
    strata = rng.choice(np.array(["a", "b", "c", None]), rows, p=[0.7, 0.2, 0.02, 0.08])
    data = {"row": np.arange(rows), "stratum": strata}
    parts = tw.divide_train_test(data, 0.6, 0.25, seed, stratify="stratum")
    assert sorted(np.concatenate([part["row"] for part in parts])) == list(range(rows))
    assert [len(part["row"]) for part in parts[:2]] == [int(rows * 0.6), int(rows * 0.25)]
    for part in parts:
        for level in set(strata):
            due = np.mean(strata == level) * len(part["row"])
            assert abs(np.sum(part["stratum"] == level) - due) < 1.5


@pytest.mark.parametrize(
    "arguments",
    [{"prop_train": 0}, {"prop_train": 60}, {"prop_quiz": 0.4}, {"seed": 1.5}],
    ids=str,
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        tw.divide_train_test(tw.datasets.iris(), **arguments)
