import subprocess
import sys

SCRIPT = """
import sys
import geopandas, numpy, geoml_accessor
x, y, a = numpy.random.default_rng(0).random((3, 50))
frame = geopandas.GeoDataFrame({"a": a}, geometry=geopandas.points_from_xy(x, y))
regions = frame.sml.cluster("skater", "a", 3)
print("sklearn" in sys.modules, regions.sml.model is regions.copy().sml.model)
"""


def test_skater_loads_scikit_learn_only_for_its_model():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT]).split() == [b"False", b"True"]
