"""Records rpart's competing splits and cross-validated errors in rpart_choices.json. Needs R."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))
from tables import mixed, table

SCRIPT = """
library(rpart)
data <- read.csv("data.csv", na.strings = "", stringsAsFactors = TRUE)
fit <- rpart({formula}, data, xval = data$fold, maxcompete = 99 {arguments})
numbers <- function(x) paste(format(x, digits = 12, trim = TRUE), collapse = " ")
writeLines(c(capture.output(print(fit))[1], numbers(fit$cptable[, "nsplit"] + 1)))
writeLines(numbers(fit$cptable[, "xerror"] * fit$frame$dev[1] / fit$frame$wt[1]))
frame <- fit$frame[fit$frame$var != "<leaf>", ]
starts <- cumsum(c(1, 1 + frame$ncompete + frame$nsurrogate))
for (i in seq_len(nrow(frame))) for (at in starts[i] + seq_len(frame$ncompete[i])) {
    split <- fit$splits[at, ]; name <- rownames(fit$splits)[at]
    gain <- split[["improve"]] * if (fit$method == "anova") frame$dev[i] else 1
    left <- if (abs(split[["ncat"]]) == 1) {
        paste(if (split[["ncat"]] < 0) "<" else ">=", numbers(split[["index"]]))
    } else {
        sides <- fit$csplit[split[["index"]], seq_len(split[["ncat"]])]
        paste(levels(data[[name]])[sides == 1], collapse = ", ")
    }
    if (as.numeric(rownames(frame)[i]) < 8)
        writeLines(paste(rownames(frame)[i], name, numbers(gain), left, sep = "|"))
}
"""
ARGUMENTS = {
    "weights": lambda _: "weights = w",
    "cp": lambda cp: f"cp = {cp}",
    "criterion": lambda _: 'parms = list(split = "information")',
    "priors": lambda priors: f"parms = list(prior = c{tuple(priors)})",
}


def choice_table(source):
    """A real table and its response, or the arguments of `mixed`; with weights and folds."""
    if isinstance(source, str):
        name, response = source.split()
        data = table(name).rename(columns={response: "y"})
    else:
        data = mixed(300, *source)
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.5, 3, len(data)).round(3)
    return data.assign(w=weights, fold=rng.permutation(len(data)) % 5 + 1)


def record(source, controls):
    arguments = "".join(f", {ARGUMENTS[name](value)}" for name, value in controls.items())
    with tempfile.TemporaryDirectory() as folder:
        data = choice_table(source)
        data.to_csv(f"{folder}/data.csv", index=False)
        formula = "y ~ " + " + ".join(data.columns.drop(["y", "w", "fold"]))
        script = SCRIPT.replace("{arguments}", arguments).replace("{formula}", formula)
        Path(folder, "run.R").write_text(script)
        printed = subprocess.check_output(["Rscript", "run.R"], cwd=folder, text=True)
    heading, leaves, errors, *competitors = printed.splitlines()
    return {
        "source": source,
        "controls": controls,
        "heading": heading.rstrip(),
        "leaves": leaves,
        "errors": errors,
        "competitors": competitors,
    }


def plans():
    for source in ("rpart/kyphosis Kyphosis", "MASS/Boston medv", "datasets/airquality Ozone"):
        yield source, {}
    for source in ("palmerpenguins/penguins sex", "ISLR/Carseats Sales", "MASS/Pima.tr2 type"):
        yield source, {}
    seed = 0
    for classes in (0, 2, 3):
        for gaps in (0, 0.15):
            for controls in ({"cp": 0.02}, {"weights": "w"}):
                yield [seed := seed + 1, classes, gaps], controls
    yield [20, 2, 0.15], {"criterion": "entropy"}
    yield [21, 3, 0.15], {"priors": [0.5, 0.2, 0.3]}


if __name__ == "__main__":
    cases = [record(*plan) for plan in plans()]
    Path(__file__).with_name("rpart_choices.json").write_text(json.dumps(cases, indent=1) + "\n")
