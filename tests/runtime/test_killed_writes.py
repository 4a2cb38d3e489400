"""Every writer is killed partway, by the system's limit on a file's size, at seeded byte counts."""

import os
import subprocess
import sys

KILLER = """
import os, resource, signal, sys
from pathlib import Path
import numpy as np
from geoml_accessor.datasets import load_california

rng, folder = np.random.default_rng(0), Path(sys.argv[1])
houses = load_california()[:60].set_axis([*"abcdefg", "geometry"], axis=1)
old, new = (houses.sml.fit("gwr", y, "a", cv=None, bandwidth=30) for y in "bc")
writers = {
    **dict.fromkeys(["gpkg", "shp", "geojson", "parquet"], lambda x, path: x.sml.to_file(path)),
    "sml": lambda x, path: x.sml.model.save(path),
    "html": lambda x, path: x.sml.map("d").save(path),
    "txt": lambda x, path: x.sml.report().save(path),
}

def files():
    return {file.name: file.read_bytes() for file in folder.glob("out.*")}

for suffix, write in writers.items():
    write(old, path := folder / f"out.{suffix}")
    before = files()
    for size in rng.integers(1, 0.9 * path.stat().st_size, 3).tolist():
        if not (child := os.fork()):
            try:
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
                write(new[::-1], path)
            finally:
                os._exit(0)
        killed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ
        print(suffix, size, f"{killed=}", f"whole={files() == before}")
"""


def test_a_killed_write_leaves_the_old_file_whole(tmp_path, unavailable):
    if not hasattr(os, "fork"):
        unavailable("needs fork and a limit on file sizes")
    command = [sys.executable, "-B", "-c", KILLER, tmp_path]
    outcomes = subprocess.check_output(command, text=True).splitlines()
    assert len(outcomes) == 21
    assert [line for line in outcomes if not line.endswith("killed=True whole=True")] == []
