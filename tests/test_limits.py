import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

# Each job of limits_under_a_cap.py, with its limit and the remedy that the refusal names.
LIMITS = {
    "k": (100_000_000, "Lower k"),
    "choose_k": (100_000_000, "Lower k"),
    "radius": (25_000_000, "smaller radius"),
    "lags": (100_000_000, "Lower k"),
    "features": (500, "distance_pca"),
    "pam": (30_000, "clara"),
    "clara": (30_000, "smaller sample_size"),
    "average": (26_000, "kmeans"),
    "ward": (50_000, "kmeans"),
    "clustgeo": (50_000, "spatial_kmeans"),
    "redcap": (50_000, 'linkage="ward"'),
    "hdbscan": (100_000, '"dbscan"'),
    "optics": (100_000, '"dbscan"'),
    "st_dbscan": (2_000_000_000, "smaller radius"),
    "labels": (100, "Group them"),
    "scan": (900_000_000, "radius="),
    "kriging": (15_000, "k=30"),
    "kriging k": (500, "None"),
    "hybrid k": (200, "from 1 to"),
    "gpboost": (10_000, "vecchia=False"),
    "mgwr": (30_000, "fixed=False"),
    "coefficients": (300, "geo_forest"),
    "products": (600_000_000, "geo_forest"),
    "grid": (5_000_000, "smaller area"),
    "panel": (100_000_000, "Sum single events"),
    "history": (500_000_000, "fewer columns"),
}


@pytest.fixture(scope="module")
def outcomes(unavailable):
    if sys.platform != "linux":
        unavailable("only Linux enforces the memory cap")
    script = Path(__file__).with_name("limits_under_a_cap.py")
    return json.loads(subprocess.check_output([sys.executable, script]))


# One test, so that parallel workers do not each start the process.
def test_every_job_past_its_limit_is_refused_at_once_with_a_remedy(outcomes):
    assert "MemoryError" in outcomes["all pairs"][0], "the cap must stop an n x n array"
    assert outcomes.keys() - {"all pairs"} == LIMITS.keys()
    for job, (limit, remedy) in LIMITS.items():
        kind, message, cpu_seconds = outcomes[job]
        assert kind in ("SizeLimitError", "ValueError"), (job, kind, message)
        assert re.search(rf"\b{limit:,}\b(?!,\d).*", message), (job, message)
        assert remedy in message, (job, message)
        assert cpu_seconds < 10, job  # Imports included. The jobs themselves would take far longer.


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
    stated = re.findall(r"^\|[^|]+\| (\d[\d,]*)", page, re.MULTILINE)
    assert {f"{limit:,}" for limit, _ in LIMITS.values()} <= set(stated)
