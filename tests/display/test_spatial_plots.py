import io

import numpy as np
import pytest

NAME = r"$\price_$ <b>"


def test_the_scatter_line_has_the_slope_of_morans_i(g5):
    figure = g5.rename(columns={"v": NAME}).sml.moran_scatter(NAME, weights="rook")
    x, y = figure.axes[0].lines[-1].get_data()
    assert (y[1] - y[0]) / (x[1] - x[0]) == pytest.approx(0.84)
    assert len(figure.axes[0].collections[0].get_offsets()) == 25
    figure.savefig(io.BytesIO())


def test_scale_plots_draw_their_tables(field):
    frame = field().rename(columns={"y": NAME})
    correlogram, variogram = frame.sml.correlogram(NAME, "distance"), frame.sml.variogram(NAME)
    first, second = correlogram.plot(), variogram.plot()
    np.testing.assert_array_equal(first.axes[0].lines[0].get_ydata(), correlogram.table["I"])
    points = second.axes[0].collections[0].get_offsets()
    np.testing.assert_array_equal(points, variogram.table[["distance", "gamma"]])
    for figure in (first, second):
        figure.savefig(io.BytesIO())


def test_fold_plots_show_every_row(field):
    frame = field().sml.folds("kmeans", 4)
    drawn = [len(layer.get_offsets()) for layer in frame.sml.plot_folds().axes[0].collections]
    assert drawn == np.bincount(frame["sml_fold"]).tolist()
    panels = frame.sml.folds("kmeans", 4, buffer=800).sml.plot_folds().axes
    train, unused, test = np.array(
        [[len(x.get_offsets()) for x in a.collections] for a in panels]
    ).T
    assert test.tolist() == drawn
    assert (unused > 0).all()
    assert (train + unused + test == 200).all()
