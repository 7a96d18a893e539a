"""Records the listings of Weka's J48 in j48.json. Needs Java and Debian's weka."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent))
from tables import mixed


def j48(data, response, weights=None, confidence=0.25, min_samples_leaf=2, prune=True):
    columns, header = {}, ["@relation table"]
    for name in [*data.columns.drop(response), response]:
        if pd.api.types.is_numeric_dtype(data[name]):
            columns[name], kind = data[name], "numeric"
        else:
            columns[name] = data[name].map(repr, na_action="ignore")
            kind = "{" + ",".join(map(repr, sorted(data[name].dropna().unique()))) + "}"
        header.append(f"@attribute {name!r} {kind}")
    cells = pd.DataFrame(columns).astype(object).fillna("?").map(str)
    if weights is not None:
        cells["weight"] = [f"{{{weight}}}" for weight in weights]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.arff")
        path.write_text("\n".join([*header, "@data", *map(",".join, cells.to_numpy())]))
        options = ["-M", str(min_samples_leaf), *(["-C", str(confidence)] if prune else ["-U"])]
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/weka.jar"]
        command = [*java, "weka.classifiers.trees.J48", "-t", path, "-no-cv", *options]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return output.split("------------------\n")[1].split("Number of Leaves")[0].strip().splitlines()


def record(table, controls, weighted=False):
    data = mixed(**table).round(2)
    weights = np.random.default_rng(0).integers(4, 13, len(data)) / 4 if weighted else None
    listing = j48(data, "y", weights, **controls)
    weights = None if weights is None else weights.tolist()
    return {"table": table, "controls": controls, "weights": weights, "listing": listing}


if __name__ == "__main__":
    cases = [
        record({"rows": 300, "seed": 1, "classes": 2, "gaps": 0.0}, {}),
        record({"rows": 300, "seed": 2, "classes": 3, "gaps": 0.15}, {}),
        record({"rows": 400, "seed": 3, "classes": 2, "gaps": 0.3}, {"confidence": 0.5}),
        record({"rows": 400, "seed": 4, "classes": 4, "gaps": 0.05}, {"confidence": 0.02}),
        record({"rows": 150, "seed": 5, "classes": 2, "gaps": 0.1}, {"prune": False}),
        record({"rows": 900, "seed": 6, "classes": 3, "gaps": 0.1}, {"min_samples_leaf": 12}),
        record({"rows": 120, "seed": 7, "classes": 3}, {"min_samples_leaf": 1}, weighted=True),
    ]
    lines = ",\n".join(map(json.dumps, cases))
    Path(__file__).with_name("j48.json").write_text(f"[\n{lines}\n]\n")
