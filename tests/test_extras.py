"""The optional packages: none is loaded unasked, and a missing one says how to install it."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import treewright as tw
from treewright import _checks

OPTIONAL = ["dask", "distributed", "matplotlib", "onnx", "pandas", "shap", "shiny", "sklearn"]
PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.slow
def test_ordinary_work_loads_no_extra(tmp_path):
    script = """if True:
        import sys, treewright as tw
        iris = tw.datasets.iris()
        fit = tw.cart("Species ~ .", iris)
        fit.save("fit.tw")
        print(tw.load("fit.tw"), fit.to_sql(), fit.onnx_inputs(iris), fit.explain(iris))
        print(*sys.modules)
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    loaded = set(output.splitlines()[-1].split())
    assert "treewright" in loaded
    assert loaded.isdisjoint(OPTIONAL)


def test_the_messages_name_the_projects_own_requirements():
    assert PROJECT["optional-dependencies"] == _checks.EXTRAS


@pytest.mark.parametrize(
    ("extra", "module", "use"),
    [
        ("plot", "matplotlib", "fit.plot()"),
        ("app", "shiny", "tw.tune_tree('Species ~ .', iris, iris)"),
        ("onnx", "onnx", "fit.to_onnx()"),
        ("sklearn", "sklearn", "import treewright.sklearn"),
        ("dask", "distributed", "import treewright.dask"),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, extra, module, use):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"treewright.{extra}", raising=False)
    monkeypatch.delitem(sys.modules, "treewright._plots", raising=False)
    iris = tw.datasets.iris()
    with pytest.raises(ImportError) as raised:
        exec(use, {"tw": tw, "iris": iris, "fit": tw.tree("Species ~ .", iris)})
    command = str(raised.value).partition("install it with: ")[2]
    assert command.replace('"', "").split() == ["pip", "install", *_checks.EXTRAS[extra]]
