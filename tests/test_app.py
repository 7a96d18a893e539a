"""The tuning app, driven in a real browser."""

import contextlib
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import treewright as tw
from tables import mixed, pitches

pytestmark = pytest.mark.slow

expect.set_options(timeout=60_000)
SCRIPT = """
import signal, treewright as tw
signal.signal(signal.SIGINT, signal.default_int_handler)
iris = tw.datasets.iris()
print(tw.tune_tree("Species ~ .", iris, iris, browser=False).tree.n_leaves)
"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("no browser to drive the app with: install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture
def start():
    with contextlib.ExitStack() as running:

        def start(*arguments, **keywords):
            app = tw.tune_tree(*arguments, **({"browser": False, "block": False} | keywords))
            running.callback(app.stop)
            return app

        yield start


@pytest.fixture
def script():
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run, re.search(r"http://\S+", run.stdout.readline())[0]
        finally:
            run.kill()


def test_tuning_the_pitch_tree(page, start):
    train, quiz, _ = tw.divide_train_test(pitches(), prop_train=0.6, prop_quiz=0.2, seed=3030)
    app, hosts = start("pitch_type ~ .", train, quiz), set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    page.goto(app.url)
    scores, tried = page.locator("#scores"), page.locator("#tried tbody tr")
    expect(scores).to_contain_text("6 leaves")
    expect(page.locator("#quiz")).to_contain_text("0.03398 = 104 / 3061")
    expect(page.locator("#quiz tr", has_text="1314")).to_have_text(re.compile(r"FF\s*3\s*0"))
    first_picture = page.get_by_alt_text("the tree").get_attribute("src")

    page.fill("#mindev", "0.0004")
    expect(scores).to_contain_text("41 leaves")
    expect(page.locator("#summary")).to_contain_text("142 / 9183")
    expect(tried).to_have_count(2)
    assert page.get_by_alt_text("the tree").get_attribute("src") != first_picture
    page.wait_for_function("[...document.images].filter(each => each.naturalWidth).length == 3")
    rebuilt = eval(page.inner_text("#code"), {"tw": tw, "train": train})
    assert rebuilt.n_leaves == 41
    assert str(rebuilt) == str(app.tree)

    for bad, words in [("9", "needs minsize of at least 18"), ("", "a number"), ("1.5", "whole")]:
        page.fill("#mincut", bad)
        expect(page.locator("#problem")).to_contain_text(words)
    expect(scores).to_contain_text("41 leaves")
    expect(tried).to_have_count(2)

    tried.last.click()
    expect(scores).to_contain_text("6 leaves")
    expect(page.locator("#problem")).to_be_empty()
    assert [attempt.size for attempt in app.history] == [6, 41]
    assert hosts == {"127.0.0.1"}


def test_a_reload_loses_nothing_and_two_apps_keep_apart(page, start):
    app, other = (start("y ~ .", mixed(200, seed), mixed(100, 9)) for seed in (0, 1))
    page.goto(app.url)
    expect(page.locator("#scores")).to_contain_text("quiz MSE")
    page.fill("#minsize", "100")
    expect(page.locator("#code")).to_contain_text("minsize=100")
    page.reload()
    expect(page.locator("#tried tbody tr")).to_have_count(2)
    expect(page.locator("#minsize")).to_have_value("100")
    page.goto(other.url)
    expect(page.locator("#tried tbody tr")).to_have_count(1)
    assert page.goto(f"http://{urlsplit(app.url).netloc}/").status == 404


def test_it_shows_that_it_is_busy_while_a_tree_grows(page, start, monkeypatch):
    app, may_finish = start("y ~ .", mixed(100, 0), mixed(100, 1)), threading.Event()
    page.goto(app.url)
    expect(page.locator("#tried tbody tr")).to_have_count(1)
    expect(page.locator("#busy")).to_be_hidden()

    def held_back(*arguments, **settings):
        may_finish.wait(60)
        return tw.tree(*arguments, **settings)

    monkeypatch.setattr("treewright._app.history.tree", held_back)
    page.fill("#minsize", "50")
    expect(page.locator("#busy")).to_be_visible(timeout=30_000)
    may_finish.set()
    expect(page.locator("#tried tbody tr")).to_have_count(2)
    expect(page.locator("#busy")).to_be_hidden()


def test_a_folded_subtree_opens_and_closes(page, start):
    app = start("y ~ .", mixed(900, 0), mixed(100, 1))
    page.goto(app.url)
    page.fill("#mindev", "0")
    stack, picture = page.get_by_title("Open node").first, page.get_by_alt_text("the tree")
    expect(stack).to_be_visible()
    whole, back = picture.get_attribute("src"), page.get_by_role("button", name="Whole tree")
    stack.click()
    expect(back).to_be_visible()
    assert picture.get_attribute("src") != whole
    back.click()
    expect(back).to_have_count(0)
    stack.click()
    expect(back).to_be_visible()
    page.fill("#mindev", "0.2")
    expect(back).to_have_count(0)
    expect(picture).to_be_visible()


def test_names_appear_as_typed(page, start):
    data = {'<i>"x"': ["a", "b"] * 10, "y": ["<b>", "$5$"] * 10}
    formula = 'y ~ `<i>"x"`'
    page.goto(start(formula, data, data).url)
    expect(page.locator("aside")).to_contain_text(formula)
    expect(page.locator("#summary")).to_contain_text('<i>"x"')
    expect(page.locator("#quiz thead")).to_contain_text("$5$<b>")
    assert eval(page.inner_text("#code"), {"tw": tw, "train": data}).n_leaves == 2


def test_a_script_goes_on_with_the_chosen_tree_after_done(page, script):
    run, url = script
    page.goto(url)
    expect(page.locator("#scores")).to_contain_text("6 leaves")
    page.fill("#mindev", "0.5")
    expect(page.locator("#scores")).to_contain_text("2 leaves")
    page.click("#done")
    expect(page.locator(".modal")).to_contain_text("mindev=0.5")
    assert run.communicate(timeout=60)[0] == "2\n"


def test_a_script_goes_on_after_ctrl_c(page, script):
    run, url = script
    page.goto(url)
    run.send_signal(signal.SIGINT)
    assert run.communicate(timeout=60)[0] == "6\n"


def test_in_a_notebook_it_returns_at_once_and_shows_in_a_frame(page, start, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr("webbrowser.open", pytest.fail)
    app = start("y ~ .", mixed(100, 0), mixed(100, 1), browser=None, block=None)
    page.set_content(app._repr_html_())
    expect(page.frame_locator("iframe").locator("#code")).to_have_text(app.code)


def test_it_listens_on_loopback_and_frees_its_port(start):
    data = mixed(50, 0)
    app = start("y ~ .", data, data)
    address = ("127.0.0.1", urlsplit(app.url).port)
    with socket.create_connection(address) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert connection.recv(12).endswith(b"404")
    assert [each.getsockname() for each in app._server.servers[0].sockets] == [address]
    with pytest.raises(OSError, match="in use"):
        start("y ~ .", data, data, port=address[1])
    app.stop()
    assert urlsplit(start("y ~ .", data, data, port=address[1]).url).port == address[1]


def test_bad_data_is_raised_to_the_caller(start):
    with pytest.raises(ValueError, match="no column 'tied'"):
        start("y ~ .", mixed(50, 0), mixed(50, 1).drop(columns="tied"))


@pytest.mark.parametrize("module", ["shiny", "matplotlib"])
def test_a_missing_extra_gives_the_install_command(module, start, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r'pip install "matplotlib.*" "shiny'):
        start("y ~ .", mixed(50, 0), mixed(50, 1))
