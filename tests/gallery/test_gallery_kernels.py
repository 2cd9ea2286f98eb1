"""The gallery passes `opforge check`, and copes with inputs that its `samples` do not draw."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

GALLERY = Path(__file__).parents[2] / "examples" / "gallery"


def opforge(*arguments):
    command = [sys.executable, "-m", "opforge_gen", *arguments]
    done = subprocess.run(command, cwd=GALLERY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    out = tmp_path_factory.mktemp("gallery")
    opforge("build", "--out", out)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(out)
        yield importlib.import_module("gallery_ops")


def test_check_passes(gallery):
    report = opforge("check")
    assert [op for op in gallery.__all__ if op not in report] == []


@pytest.mark.parametrize("width", [1, 2, 5, 30])
def test_moving_median_recovers_from_nan_and_infinity(gallery, width):
    x = np.random.default_rng(0).standard_normal(200)
    x[[0, 40, 41, 90, 150]] = np.nan, np.nan, np.nan, np.inf, -np.inf
    windows = np.lib.stride_tricks.sliding_window_view(x, width)
    assert_array_equal(gallery.moving_median(x, width), np.median(windows, axis=-1))


def test_iir_filter_refuses_a_leading_zero(gallery):
    with pytest.raises(ValueError, match=r"a\[0\] must not be zero"):
        gallery.iir_filter([1, 1], [0, 1], [1, 2, 3])


def test_interpolate_at_knots_and_at_values_that_are_not_finite(gallery):
    knots, values = [0.0, 1.0, 4.0], [3.0, -1.0, 2.0]
    x = [*knots, np.nan, np.inf, -np.inf]
    assert_array_equal(gallery.interpolate(x, knots, values), np.interp(x, knots, values))


def test_viterbi_never_takes_an_impossible_move(gallery):
    never = -np.inf
    only_alternates = [[never, 0], [0, never]]
    prefers_state_0 = [[-1.0, -5.0]] * 4
    path, score = gallery.viterbi([never, 0], only_alternates, prefers_state_0)
    assert_array_equal(path, [1, 0, 1, 0])
    assert score == -5 - 1 - 5 - 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 5), (6, 9)])
def test_label_regions_has_room_for_a_chequerboard(gallery, shape):
    mask = np.indices(shape).sum(0) % 2 == 0
    labels, count = gallery.label_regions(mask)
    expected_labels, expected_count = ndimage.label(mask)
    assert_array_equal(labels, expected_labels)
    assert count == expected_count


@pytest.mark.parametrize(
    ("indices", "indptr"),
    [([0, 2], [0, 2]), ([0, -1], [0, 2]), ([0, 1], [0, 3]), ([0, 1], [-1, 2])],
)
def test_csr_matvec_refuses_a_corrupt_matrix(gallery, indices, indptr):
    with pytest.raises(IndexError, match="csr_matvec"):
        gallery.csr_matvec([1.0, 1.0], indices, indptr, [1.0, 1.0])


def test_haversine_between_opposite_places_is_half_a_turn(gallery):
    lat = np.linspace(-90, 90, 1001)
    assert_allclose(gallery.haversine(lat, 0, -lat, 180, radius=1), np.pi, rtol=1e-7)
