"""C4.5 beside Weka's J48, both with their defaults. Needs a JDK and Debian's weka."""

import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import treewright as tw
from benchmarks.harness import US, Entry, Result, contest
from benchmarks.workloads import Problem

WEKA = "/usr/share/java/weka.jar"
# Times the fit alone, without starting Java or reading the files.
PROGRAM = """
import java.io.*;
import weka.classifiers.trees.J48;
import weka.core.*;

public class Run {
    static Instances read(String path) throws Exception {
        Instances rows = new Instances(new BufferedReader(new FileReader(path)));
        rows.setClassIndex(rows.numAttributes() - 1);
        return rows;
    }

    public static void main(String[] arguments) throws Exception {
        Instances train = read("train.arff"), test = read("test.arff");
        J48 tree = new J48();
        long start = System.nanoTime();
        tree.buildClassifier(train);
        long fitted = System.nanoTime();
        double wrong = 0;
        for (int row = 0; row < test.numInstances(); row++) {
            Instance instance = test.instance(row);
            if (tree.classifyInstance(instance) != instance.classValue()) wrong++;
        }
        long end = System.nanoTime();
        System.out.println("fit=" + (fitted - start) / 1e9 + " predict=" + (end - fitted) / 1e9);
        System.out.println("error=" + wrong / test.numInstances());
        System.out.println("leaves=" + tree.measureNumLeaves());
    }
}
"""


def treewright(problem: Problem) -> Entry:
    return Entry(
        lambda: tw.c45(problem.x, problem.y),
        lambda model: model.predict(problem.test_x),
        figures=lambda model: {"leaves": model.n_leaves},
    )


def write_arff(path: Path, x: pd.DataFrame, y: object) -> None:
    table = x.assign(y=pd.Categorical(y, [False, True]))
    with path.open("w") as file:
        print("@relation table", file=file)
        for name, column in table.items():
            is_factor = column.dtype == "category"
            kind = f"{{{','.join(map(str, column.cat.categories))}}}" if is_factor else "numeric"
            print("@attribute", name, kind, file=file)
        print("@data", file=file)
        table.to_csv(file, header=False, index=False)


def j48(problem: Problem) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        write_arff(Path(folder, "train.arff"), problem.x, problem.y)
        write_arff(Path(folder, "test.arff"), problem.test_x, problem.test_y)
        Path(folder, "Run.java").write_text(PROGRAM)
        command = ["java", "-Xmx4g", "-cp", WEKA, "Run.java"]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    figures = {name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", done.stdout)}
    return Result(
        figures["fit"],
        predict_seconds=figures["predict"],
        error=figures["error"],
        figures={"leaves": figures["leaves"]},
    )


def run() -> None:
    problem = Problem("friedman", "classification", 200_000)
    contest("C4.5", problem, {US: treewright, "J48": j48})
