"""Saved files: old, whole, damaged and half written."""

import copy
import io
import json
import os
import pickle
import pickletools
import struct
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import treewright as tw
from learners import each_learner, outputs, usable
from payloads import sealed
from saving.specimens import FIXTURES, answers, estimator_answers, response_for, specimens
from tables import mixed
from treewright._models.base import from_bytes
from treewright._saving import envelope


@pytest.fixture(scope="module")
def fit():
    return tw.tree("Species ~ .", tw.datasets.iris())


def test_each_specimen_has_a_fixture_in_the_current_format():
    paths = FIXTURES.glob(f"format{envelope.FORMAT_VERSION}*/*.tw")
    assert {path.stem for path in paths} >= set(specimens())


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.tw")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_file_of_every_format_and_family_opens(path):
    model = tw.load(path)
    assert_answers_as_recorded(model, path)
    assert_answers_as_recorded(copy.deepcopy(model), path)
    assert str(model.summary())


@pytest.mark.parametrize("folder", sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def test_pickled_models_of_every_format_open(folder):
    for name, model in pickle.loads((folder / "models.pickle").read_bytes()).items():
        assert_answers_as_recorded(model, folder / f"{name}.tw")


@pytest.mark.parametrize("folder", sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def test_pickled_estimators_of_every_format_open_and_refit(folder):
    rows = json.loads((folder / "rows.json").read_text())
    expected = json.loads((folder / "estimators.json").read_text())
    for name, estimator in pickle.loads((folder / "estimators.pickle").read_bytes()).items():
        assert_allclose(estimator_answers(estimator, rows), expected[name], rtol=1e-12)
        again = clone(estimator).fit(np.eye(20), response_for(estimator, np.arange(20) % 2))
        assert len(again.predict(np.eye(20))) == 20


def assert_answers_as_recorded(model, path):
    found = answers(model, json.loads(path.with_name("rows.json").read_text()))
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found[name], expected, rtol=1e-12, atol=1e-15)
        else:
            assert found[name] == expected


@pytest.mark.slow
@each_learner()
def test_a_round_trip_changes_nothing(learner, tmp_path):
    for seed in range(6):
        classes = 0 if seed % 2 and learner.has("regression") else 2
        data = usable(learner, mixed(150, seed, classes, gaps=0.05 * seed))
        fit = learner.fit("y ~ .", data)
        fit.save(tmp_path / "fit.tw")
        for again in (tw.load(tmp_path / "fit.tw"), pickle.loads(pickle.dumps(fit))):
            assert type(again) is type(fit)
            assert_array_equal(outputs(again, data), outputs(fit, data))
            assert (str(again), again.settings) == (str(fit), fit.settings)
            assert again._to_bytes() == (tmp_path / "fit.tw").read_bytes()


@each_learner("regression", "weights")
@pytest.mark.parametrize(("response", "weight"), [(1e78, 1e30), (1e-78, 1e-30)])
def test_the_extremes_that_a_fit_accepts_are_accepted_on_loading(learner, response, weight):
    data = mixed(100, 1)
    fit = learner.fit("y ~ .", data.assign(y=data.y * response), weights=np.full(100, weight))
    assert_array_equal(copy.deepcopy(fit).predict(data), fit.predict(data))


def test_a_pickle_is_the_file_and_one_function(fit):
    arguments = [argument for _, argument, _ in pickletools.genops(pickle.dumps(fit))]
    found = [each for each in arguments if isinstance(each, str | bytes)]
    assert found == ["treewright._models.base", "from_bytes", fit._to_bytes()]


def test_skops_need_trust_only_the_models_class(fit):
    stored = skops.io.dumps(fit)
    [trusted] = skops.io.get_untrusted_types(data=stored)
    again = skops.io.loads(stored, trusted=[trusted])
    assert type(again) is type(fit) and again._to_bytes() == fit._to_bytes()


def test_a_file_cut_anywhere_is_refused(fit):
    saved = fit._to_bytes()
    for length in range(1, len(saved)):
        with pytest.raises(ValueError, match="damaged: it is cut short"):
            from_bytes(saved[:length])


def test_a_file_altered_anywhere_is_refused(fit):
    saved = fit._to_bytes()
    for at in range(len(saved) + 1):
        altered = bytearray(saved + b"\0" * (at == len(saved)))
        altered[at] ^= 1 << at % 8
        with pytest.raises(ValueError, match=r"damaged|not a saved treewright|newer format"):
            from_bytes(bytes(altered))


def test_a_newer_format_says_to_upgrade(fit):
    newer = envelope.MAGIC + struct.pack("<I", envelope.FORMAT_VERSION + 1) + bytes(100)
    with pytest.raises(ValueError, match=r"newer format.*upgrade treewright"):
        from_bytes(newer)


def test_other_files_are_told_apart(fit, tmp_path):
    for contents in (b"", b"a,b\n1,2\n", pickle.dumps(fit)):
        (tmp_path / "other").write_bytes(contents)
        with pytest.raises(ValueError, match="not a saved treewright model"):
            tw.load(tmp_path / "other")


def test_a_header_must_fit_its_payload(fit):
    header, payload = envelope.unpack(fit._to_bytes())[1:]
    del header["schema"]["predictors"][2:]
    with pytest.raises(ValueError, match="damaged: a split does not fit its column"):
        from_bytes(sealed(header, payload))


@pytest.mark.parametrize("error", [OSError("the disk is full"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_save_leaves_the_old_file_and_no_litter(fit, tmp_path, monkeypatch, step, error):
    def fail(*_):
        raise error

    path = tmp_path / "fit.tw"
    fit.save(path)
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        fit.prune(leaves=2).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == fit._to_bytes()


@each_learner()
def test_a_payload_with_bytes_to_spare_is_refused(learner):
    fit = learner.fit("y ~ .", usable(learner, mixed(100, 1, 2)))
    _, header, payload = envelope.unpack(fit._to_bytes())
    with pytest.raises(ValueError, match="damaged: it has bytes to spare"):
        from_bytes(sealed(header, bytes(payload) + b"\0"))


def test_open_files_and_the_home_folder_serve_as_paths_do(fit, tmp_path, monkeypatch):
    # Windows reads the second.
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    fit.save("~/fit.tw")
    fit.save(file := io.BytesIO())
    assert file.getvalue() == (tmp_path / "fit.tw").read_bytes()
    assert str(tw.load(io.BytesIO(file.getvalue()))) == str(tw.load("~/fit.tw")) == str(fit)
    with pytest.raises(TypeError, match="binary mode"):
        fit.save(io.StringIO())


def test_a_save_honours_a_read_only_file(fit, tmp_path):
    (path := tmp_path / "fit.tw").touch(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        fit.save(path)
    assert path.read_bytes() == b""


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("may_chown", [True, False])
def test_a_save_keeps_the_owner_and_group(fit, tmp_path, monkeypatch, may_chown):
    (path := tmp_path / "fit.tw").touch()
    os.chown(path, 65534, 65533)
    if not may_chown:
        monkeypatch.setattr(os, "chown", Mock(side_effect=PermissionError))
    fit.save(path)
    assert (path.stat().st_uid, path.stat().st_gid, tw.load(path).n_leaves) == (65534, 65533, 6)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs pipes")
def test_a_save_writes_through_a_pipe(fit, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with ThreadPoolExecutor() as reader:
        loaded = reader.submit(tw.load, path)
        fit.save(path)
        assert str(loaded.result()) == str(fit) and path.is_fifo()


@pytest.mark.skipif(os.name != "posix", reason="only POSIX syncs folders")
def test_a_save_syncs_the_file_and_then_its_folder(fit, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    fit.save(path := tmp_path / "fit.tw")
    assert synced == [path.stat().st_ino, tmp_path.stat().st_ino]


@pytest.mark.slow
def test_a_save_holds_no_copy_of_the_file(tmp_path):
    forest = tw.forest("y ~ .", mixed(4000, 1), n_trees=100, min_samples_leaf=1, seed=1)
    tracemalloc.start()
    forest.save(path := tmp_path / "forest.tw")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


def test_a_save_needs_its_folder(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(tmp_path / "absent" / "fit.tw")


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_a_save_keeps_the_mode_and_follows_a_link(fit, tmp_path):
    path, link = tmp_path / "fit.tw", tmp_path / "latest.tw"
    path.touch(0o600)
    link.symlink_to(path)
    fit.save(link)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, tw.load(path).n_leaves) == (0o600, 6)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_altered_files_and_random_formulas_do_no_harm():
    run = [sys.executable, "-m", "saving.fuzz", "0", "2500"]
    counts = json.loads(subprocess.check_output(run, cwd=Path(__file__).parents[1]))
    assert len(counts) == 4
    assert min(counts.values()) > 100
