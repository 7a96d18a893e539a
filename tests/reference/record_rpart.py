"""Records rpart's answers in rpart.json. Needs R with rpart."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tables import rpart_tables

LOSS = {2: [[0, 1], [3, 0]], 3: [[0, 1, 4], [2, 0, 1], [1, 3, 0]]}
PRIORS = {2: [0.3, 0.7], 3: [0.5, 0.2, 0.3]}
SCRIPT = """
library(rpart)
both <- read.csv("both.csv", na.strings = "", stringsAsFactors = TRUE)
train <- both[both$new == 0, ]; new <- both[both$new == 1, ]
fit <- rpart(y ~ smooth + tied + few + many, train, cp = 0.02, xval = 0 {arguments})
answers <- if (is.factor(both$y)) predict(fit, new, type = "class") else predict(fit, new)
numbers <- function(x) paste(format(x, digits = 12, trim = TRUE), collapse = " ")
writeLines(c(
    paste(answers, collapse = " "),
    numbers(t(as.matrix(predict(fit, new)))),
    paste(names(fit$variable.importance), collapse = " "),
    numbers(fit$variable.importance),
    capture.output(print(fit))[-(1:5)]
))
"""


def r_vector(values):
    return f"c({', '.join(map(str, values))})"


def record(seed, classes, gaps, options):
    controls, parms = {}, []
    if "priors" in options:
        controls["priors"] = PRIORS[classes]
        parms.append(f"prior = {r_vector(PRIORS[classes])}")
    if "loss" in options:
        controls["loss"] = LOSS[classes]
        parms.append(f"loss = rbind({', '.join(map(r_vector, LOSS[classes]))})")
    arguments = f", parms = list({', '.join(parms)})" * bool(parms)
    if "weights" in options:
        controls["weights"] = "w"
        arguments += ", weights = w"
    with tempfile.TemporaryDirectory() as folder:
        rpart_tables(seed, classes, gaps).to_csv(f"{folder}/both.csv", index=False)
        Path(folder, "run.R").write_text(SCRIPT.replace("{arguments}", arguments))
        printed = subprocess.check_output(["Rscript", "run.R"], cwd=folder, text=True)
    answers, values, names, importance, *listing = printed.splitlines()
    return {
        "table": {"seed": seed, "classes": classes, "gaps": gaps},
        "controls": controls,
        "listing": [line.rstrip() for line in listing],
        "importance": dict(zip(names.split(), map(float, importance.split()), strict=True)),
        "labels": answers if classes else None,
        "values": values,
    }


def plans():
    for classes in (0, 2, 3):
        mixes = ["", "weights", "priors", "loss", "weights priors loss"]
        for options in mixes if classes else mixes[:2]:
            for gaps in (0, 0.15):
                yield classes, gaps, options
    # With this many gaps, it matters just where a surrogate cuts.
    yield from [(0, 0.45, ""), (2, 0.45, ""), (3, 0.45, "")]


if __name__ == "__main__":
    cases = [record(seed, *plan) for seed, plan in enumerate(plans())]
    Path(__file__).with_name("rpart.json").write_text(json.dumps(cases, indent=1) + "\n")
