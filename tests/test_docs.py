"""Runs the examples of the README and the manual, and checks the output that they show."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import treewright as tw

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(pycon|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A blank line inside an example's output, which doctest would take for the output's end.
INNER_BLANK = re.compile(r"^(?=\n+(?!>>>|\n|\Z))", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=[page.stem for page in PAGES])


@pytest.mark.slow
@each_page
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for match in EXAMPLE.finditer(text):
        language, source = match.groups()
        if language == "python":
            exec(source, names)
            continue
        line = text.count("\n", 0, match.start(2))
        source = INNER_BLANK.sub("<BLANKLINE>", source)
        test = doctest.DocTestParser().get_doctest(source, names, page.name, str(page), line)
        runner.run(test, clear_globs=False)
        names = test.globs
    plt.close("all")
    assert runner.failures == 0


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).strip().lower().replace(" ", "-") for each in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = set(tw.__all__)
    for public in (getattr(tw, name) for name in tw.__all__):
        if inspect.isclass(public) and issubclass(public, tw.Model):
            names |= {member for member in dir(public) if not member.startswith("_")}
        elif inspect.isfunction(public):
            names |= set(inspect.signature(public).parameters)
    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", reference)))) == set()
