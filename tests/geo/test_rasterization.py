import numpy as np
import shapely

from seaspot.geo.rasterization import Edges, expand_ranges, rasterize_edges


def test_rasterize_edges_matches_shapely_on_concave_shapes_with_holes():
    rng = np.random.default_rng(0)
    shapes = np.array([shapely.make_valid(shapely.Polygon(rng.uniform(-20, 20, (9, 2)))) for _ in range(30)])
    spans = rasterize_edges(Edges.from_shapes(shapes))
    indices, columns = expand_ranges(spans.first_columns, spans.lengths)
    actual = np.zeros((len(shapes), 40, 40), int)
    np.add.at(actual, (spans.owners[indices], spans.rows[indices] + 20, columns + 20), 1)
    y, x = np.mgrid[-20:20, -20:20] + 0.5
    assert (actual == shapely.contains_xy(shapes[:, None, None], x, y)).all()
