"""Records rpart's Poisson and exponential methods, and survival's curves, in rpart_counts.json.

Needs R with rpart and survival.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tables import prepared_for_counts

SCRIPT = """
library(rpart); library(survival)
both <- read.csv("both.csv", na.strings = "", stringsAsFactors = TRUE)
train <- both[both$new == 0, ]; new <- both[both$new == 1, ]
fit <- rpart({formula}, train, xval = train$fold {arguments})
numbers <- function(x) paste(format(x, digits = 12, trim = TRUE), collapse = " ")
curves <- times <- numeric()
if (fit$method == "exp") {
    times <- quantile({time}, c(0.1, 0.4, 0.8), na.rm = TRUE)
    used <- train[names(fit$where), ]
    curve <- function(rows) {
        found <- survfit(update({formula}, . ~ 1), rows, timefix = FALSE {weights})
        summary(found, times = times, extend = TRUE)$surv
    }
    leaves <- which(fit$frame$var == "<leaf>")
    curves <- sapply(leaves, function(leaf) curve(used[fit$where == leaf, ]))
}
writeLines(c(
    numbers(predict(fit, new)), numbers(t(fit$cptable)), numbers(times), numbers(curves),
    numbers(fit$variable.importance), paste(names(fit$variable.importance), collapse = " "),
    capture.output(print(fit))
))
"""
SOLDER = "rpart/solder", "skips", "Opening + Solder + Mask + PadType + Panel"
LIVER = "survival/nafld1", "status", "age + male + weight + height + bmi"
VISITS = "AER/NMES1988", "visits", "hospital + health + chronic + age + income + region"
STAGEC = "rpart/stagec", "Surv(pgtime, pgstat)", "age + eet + g2 + grade + gleason + ploidy"
LUNG = "survival/cancer", "Surv(time, status)", "age + sex + ph.ecog + pat.karno + meal.cal"
PBC = "survival/pbc", "Surv(time, status == 2)", "age + edema + bili + chol + albumin + copper"
GBSG = "survival/gbsg", "Surv(rfstime, status)", "age + size + grade + nodes + pgr + er + hormon"
VETERAN = "survival/veteran", "Surv(time, status)", "trt + celltype + karno + diagtime + age"
# Over 1,000 distinct times of death.
ROTTERDAM = "survival/rotterdam", "Surv(rtime, recur)", "age + size + grade + nodes + pgr + er"
# The table, the share of its predictors' values to hide, and the keywords.
PLANS = [
    (SOLDER, 0, {}),
    (SOLDER, 0, {"shrink": 0, "cp": 0.02}),
    (SOLDER, 0.15, {"weights": "w"}),
    (VISITS, 0, {"cp": 0.004}),
    (VISITS, 0.2, {"cp": 0.004, "shrink": 0.1, "weights": "w"}),
    (LIVER, 0, {"exposure": "futime", "cp": 0.002}),
    (LIVER, 0.1, {"exposure": "futime", "cp": 0.002, "weights": "w", "shrink": 0.5}),
    (("MASS/Insurance", "Claims", "District + Group + Age"), 0, {"exposure": "Holders"}),
    (("MASS/quine", "Days", "Eth + Sex + Age + Lrn"), 0.1, {"shrink": 2}),
    ((STAGEC[0], "pgstat", STAGEC[2]), 0, {"exposure": "pgtime"}),
    ((PBC[0], "status", PBC[2]), 0, {"exposure": "time", "weights": "w"}),
    ((GBSG[0], "status", GBSG[2]), 0.3, {"exposure": "rfstime"}),
    (STAGEC, 0, {}),
    (STAGEC, 0.1, {"weights": "w"}),
    (LUNG, 0, {}),
    (LUNG, 0, {"shrink": 0, "cp": 0.02}),
    (PBC, 0, {}),
    (PBC, 0.2, {"weights": "w", "shrink": 0.5}),
    (GBSG, 0, {}),
    (GBSG, 0.3, {"weights": "w"}),
    (VETERAN, 0, {}),
    (VETERAN, 0.15, {"shrink": 3}),
    (ROTTERDAM, 0, {"cp": 0.004}),
    (ROTTERDAM, 0.1, {"cp": 0.004, "weights": "w"}),
    (LUNG, 0.1, {"weights": "w", "cp": 0.02}),
    (VETERAN, 0, {"weights": "w", "cp": 0.02}),
]


def record(described, gaps, controls):
    source, response, predictors = described
    is_survival = response.startswith("Surv")
    exposed = f"cbind({controls['exposure']}, {response})" if "exposure" in controls else response
    weights = ", weights = w" * ("weights" in controls)
    arguments = f", method = '{'exp' if is_survival else 'poisson'}'{weights}"
    arguments += f", cp = {controls.get('cp', 0.01)}"
    arguments += f", parms = list(shrink = {controls.get('shrink', 1)}, method = 'deviance')"
    blanks = {"formula": f"{exposed} ~ {predictors}", "arguments": arguments, "weights": weights}
    blanks["time"] = "train$" + response.removeprefix("Surv(").split(",")[0]
    script = SCRIPT
    for name, text in blanks.items():
        script = script.replace(f"{{{name}}}", text)
    table = {"source": source, "predictors": predictors, "gaps": gaps}
    with tempfile.TemporaryDirectory() as folder:
        prepared_for_counts(**table).to_csv(f"{folder}/both.csv", index=False)
        Path(folder, "run.R").write_text(script)
        printed = subprocess.check_output(["Rscript", "run.R"], cwd=folder, text=True)
    values, cp_table, times, curves, importance, names, *listing = printed.splitlines()
    return {
        "table": table,
        "formula": f"{response} ~ {predictors}",
        "controls": controls if is_survival else controls | {"criterion": "poisson"},
        "listing": [line.rstrip() for line in listing],
        "values": values,
        "cp_table": cp_table,
        "times": times,
        "curves": curves,
        "importance": dict(zip(names.split(), map(float, importance.split()), strict=True)),
    }


if __name__ == "__main__":
    cases = [record(*plan) for plan in PLANS]
    Path(__file__).with_name("rpart_counts.json").write_text(json.dumps(cases, indent=1) + "\n")
