"""Held-out loss and fit time on real tables, with every library's defaults.

BENCH_LEARNERS=boost,outside,dependent,forest,large narrows the run. The first redraws
docs/images/accuracy.png.

The next two read the peers' losses from peer_losses.json: those of CatBoost 1.2's and LightGBM 4's
defaults, and of a tuned LightGBM. That tried twenty random settings, each stopped early on a
held-out fifth, and averaged the best three after refitting them on all rows.
"""

import json
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib import pyplot, ticker

import treewright as tw
from benchmarks import dependent_tables
from benchmarks.harness import CORES, US, Entry, best_time, contest, is_chosen, print_table
from benchmarks.real_tables import TABLES, held_out, load, load_outside, loss, outside_files
from benchmarks.workloads import Problem, as_codes

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "accuracy.png"
FOREST_TREES = 100
RECORDED = json.loads((Path(__file__).parents[1] / "peer_losses.json").read_text())
# The outside tables that were looked at in choosing how columns are derived.
STUDIED = [
    "amazon_access",
    "bike_sharing",
    "california",
    "elevators",
    "heloc",
    "kin8nm",
    "pol",
    "sick",
]


def unchanged(x):
    return x


# Each of these gives the form that a library takes a table in, and its fit of that form.


def our_boosting(is_regression):
    return unchanged, lambda x, y: tw.boost(x, y, progress=False)


def our_hundred_trees(is_regression):
    return unchanged, lambda x, y: tw.boost(x, y, n_trees=100, progress=False)


def catboost(is_regression):
    from catboost import CatBoostClassifier, CatBoostRegressor

    def factors(x):
        return list(x.select_dtypes("category"))

    def fit(x, y):
        family = CatBoostRegressor if is_regression else CatBoostClassifier
        return family(verbose=0, allow_writing_files=False, cat_features=factors(x)).fit(x, y)

    # It refuses a missing level.
    return lambda x: x.assign(**{c: x[c].cat.codes.astype("category") for c in factors(x)}), fit


def lightgbm(is_regression):
    from lightgbm import LGBMClassifier, LGBMRegressor

    family = LGBMRegressor if is_regression else LGBMClassifier
    return unchanged, lambda x, y: family(verbose=-1, n_jobs=CORES).fit(x, y)


def scikit_learn(is_regression):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    def with_few_levels(x):
        many = [c for c in x.select_dtypes("category") if len(x[c].cat.categories) > 255]
        return x.assign(**{c: x[c].cat.codes for c in many})

    family = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
    return with_few_levels, lambda x, y: family(random_state=0).fit(x, y)


def our_forest(is_regression):
    return unchanged, lambda x, y: tw.forest(x, y, n_trees=FOREST_TREES, seed=0, progress=False)


def scikit_learn_forest(is_regression):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    family = RandomForestRegressor if is_regression else RandomForestClassifier
    return as_codes, lambda x, y: family(FOREST_TREES, n_jobs=CORES, random_state=0).fit(x, y)


def loss_and_seconds(library, x, y):
    is_regression = y.dtype.kind == "f"
    convert, fit = library(is_regression)
    x, figures = convert(x), []
    for is_held in held_out(len(y)):
        learned, start = x[~is_held], time.perf_counter()
        model = fit(learned, y[~is_held])
        seconds = time.perf_counter() - start
        answers = (model.predict if is_regression else model.predict_proba)(x[is_held])
        figures.append((loss(y[is_held], answers), seconds))
    return np.mean(figures, axis=0)


def compare(title, libraries, yardstick):
    """Each library's geometric means of loss over the yardstick's, and of seconds."""
    rows, losses, seconds = [["table", *libraries]], [], []
    for source, columns in TABLES.items():
        x, y = load(source, *columns)
        found = {name: loss_and_seconds(library, x, y) for name, library in libraries.items()}
        losses.append([own[0] / found[yardstick][0] for own in found.values()])
        seconds.append([own[1] for own in found.values()])
        rows.append([source, *map("{:.3f} in {:.3g} s".format, losses[-1], seconds[-1])])
    losses, seconds = np.transpose(losses), np.transpose(seconds)
    means = [[geometric_mean(own) for own in figures] for figures in (losses, seconds)]
    rows.append(["geometric mean", *map("{:.4f} in {:.3g} s".format, *means)])
    rows.append(["wins", *(str((own < 1).sum()) for own in losses)])
    rows.append(["worst", *(f"{own.max():.3f}" for own in losses)])
    print_table(f"{title}: loss over {yardstick}'s, and fit time", rows)
    return dict(zip(libraries, zip(*means, strict=True), strict=True))


def outside_figures(name, x, y):
    """Our loss over two peers', then their times over ours: to fit, and to predict many and one."""
    is_regression, [is_held] = y.dtype.kind == "f", held_out(len(y), 3000)

    def fitted(library):
        convert, fit = library(is_regression)
        learned, start = convert(x)[~is_held], time.perf_counter()
        return fit(learned, y[~is_held]), time.perf_counter() - start

    (ours, seconds), peer, rows = fitted(our_boosting), fitted(lightgbm)[0], x[is_held]
    method = "predict" if is_regression else "predict_proba"
    own = loss(y[is_held], getattr(ours, method)(rows))
    batch = [best_time(partial(getattr(each, method), rows)) for each in (ours, peer)]
    one = partial(getattr(ours, f"{method}_one"), rows.iloc[0].to_dict())
    peers_one = partial(peer.booster_.predict, as_codes(rows[:1]), num_threads=1)
    return [
        own / RECORDED[name]["tuned_lightgbm"],
        own / RECORDED[name]["catboost"],
        fitted(catboost)[1] / seconds,
        batch[1] / batch[0],
        best_time(peers_one, 200) / best_time(one, 200),
    ]


def compare_outside():
    if not (files := outside_files()):
        print(
            "The outside tables cannot be shipped: set TREEWRIGHT_REFERENCE_DATA to their folder."
        )
        return
    found = {file.stem: outside_figures(file.stem, *load_outside(file)) for file in files}
    groups = {"geometric mean": list(found), "of those not studied": found.keys() - set(STUDIED)}
    means = {
        title: list(map(geometric_mean, zip(*map(found.get, names), strict=True)))
        for title, names in groups.items()
    }
    header = ["table", "loss over tuned LightGBM's", "over CatBoost's", "CatBoost's fit"]
    header += ["LightGBM's batch", "LightGBM's row"]
    rows = [[name, *map("{:.3f}".format, own)] for name, own in (found | means).items()]
    print_table(
        "Default boosting on outside tables; the peers' times are over ours", [header, *rows]
    )


def compare_dependent(tables, keyword, splits):
    ratios = {}
    for source, (response, key, unused) in tables.items():
        x, y = dependent_tables.load(source, response, key, unused)
        predictors, errors = x.drop(columns=key) if keyword == "groups" else x, []
        for learned, held in splits(x[key]):
            design = {keyword: x[key][learned].to_numpy()}
            model = tw.boost(predictors[learned], y[learned], progress=False, **design)
            errors.append(loss(y[held], model.predict(predictors[held])))
        ratios[source] = np.mean(errors) / min(RECORDED[source].values())
    ratios["geometric mean"] = geometric_mean(ratios.values())
    rows = [[source, f"{ratio:.3f}"] for source, ratio in ratios.items()]
    print_table(
        f"Default boosting with {keyword}", [["table", "error over the better peer's"], *rows]
    )


def draw(means):
    figure, ax = pyplot.subplots(figsize=(6.4, 3.2), layout="constrained")
    for name, (ratio, seconds) in means.items():
        colour = "#1f6fb2" if name.startswith(US) else "#666666"
        ax.plot(seconds, ratio, "o", color=colour, markersize=8)
        # Our plain fit lies close beside LightGBM's.
        offset = (-6, -13) if "=" in name else (7, 0)
        place = {"textcoords": "offset points", "va": "center"}
        ax.annotate(name, (seconds, ratio), offset, color=colour, **place)
    ax.set(xscale="log", xlabel="seconds to fit", ylabel="held-out loss over CatBoost's")
    ax.set_title(f"Default boosting on {len(TABLES)} real tables (geometric means)", loc="left")
    ax.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    ax.margins(x=0.2, y=0.12)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE, dpi=120)


def entry_of(library, problem):
    fit = library(problem.is_regression)[1]
    return Entry(lambda: fit(problem.x, problem.y), lambda model: model.predict(problem.test_x))


def run():
    peers = {"CatBoost": catboost, "LightGBM": lightgbm}
    if is_chosen("BENCH_LEARNERS", "boost"):
        field = {US: our_boosting, f"{US}, n_trees=100": our_hundred_trees, **peers}
        draw(compare("Boosting", field | {"scikit-learn": scikit_learn}, "CatBoost"))
    if is_chosen("BENCH_LEARNERS", "outside"):
        compare_outside()
    if is_chosen("BENCH_LEARNERS", "dependent"):
        compare_dependent(dependent_tables.TIMED, "time", dependent_tables.later_rows)
        compare_dependent(dependent_tables.GROUPED, "groups", dependent_tables.new_groups)
    if is_chosen("BENCH_LEARNERS", "forest"):
        field = {US: our_forest, "scikit-learn": scikit_learn_forest}
        compare(f"Forests of {FOREST_TREES} trees", field, "scikit-learn")
    if is_chosen("BENCH_LEARNERS", "large"):
        field = {
            name: partial(entry_of, each) for name, each in ({US: our_boosting} | peers).items()
        }
        contest("Default boosting", Problem("friedman", "regression", 1_000_000), field)
