"""The main chain on California housing: a report, a GeoPackage and a map, written to output/.

Usage: ``python examples/california.py [rows]``. A number of rows takes a quicker sample.
"""

import sys
from pathlib import Path

import geoml_accessor

houses = geoml_accessor.datasets.load_california()
if len(sys.argv) > 1:
    houses = houses.sample(int(sys.argv[1]), random_state=0)

lisa = houses.sml.fit_hybrid(target="median_house_value").sml.residual_moran(k=5).sml.lisa_map()

output = Path("output").resolve()
output.mkdir(exist_ok=True)
print(lisa.sml.report())
lisa.sml.to_file(output / "california.gpkg")
lisa.save(output / "california_lisa.html")
print(f"\nWrote california.gpkg and california_lisa.html in {output}")
