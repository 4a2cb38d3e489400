"""The four phases of the study of violent conflict in Mexico, on a simulated panel.

Unlike in the study, every choice is made on the periods before the test.
"""

import geopandas as gpd
import pandas as pd

from geoml_accessor.datasets import make_panel

TEST_FROM = "2018-07"

events = make_panel(side=8, periods=60)
panel = events.sml.panel(unit="place", time="month")
print(panel)
scores = {}


def run(name: str, **options: object) -> gpd.GeoDataFrame:
    fitted = panel.fit("event", test_from=TEST_FROM, **options)
    table = fitted.sml.report().scores
    scores.setdefault("same as last period", table.loc["same as last period"])
    scores[name] = table.loc["forward"]
    return fitted


print("\nPhase I: a network on sliding windows, and a weighted forest")
run("CNN + LSTM", model="cnn_lstm_branched", lags=4, epochs=8, both_classes=True, threshold="ks")
run("weighted forest", model="forest", class_weight="balanced", n_estimators=50)

print("\nPhase II: how far back does the series remember?")
memory = panel.lag_order("count", before=TEST_FROM, max_order=2)
print(memory)
memory.plot().savefig("lag_order.png")
run("voting", model="voting", lags=memory.lags)

print("\nPhase III: fewer features, chosen on the training periods")
fitted = run("selected features", select={"method": "gain", "n_features": 10})
print(fitted.sml.model.details()["selected"])

print("\nPhase IV: where do events cluster, and where is that changing?")
print(panel.moran("count"))
panel.lisa("count").sml.lisa_map().save("lasting_clusters.html")
spots = panel.emerging_hotspots("count", window=12)
print(spots["sml_emerge"].value_counts().to_string())
spots.sml.map("sml_emerge").save("emerging_hotspots.html")

fitted = run("default")
print(f"\n{pd.DataFrame(scores).T[['auc', 'average_precision', 'f1']].round(3)}")
fitted.sml.forecast().sml.map("sml_prob").save("next_month.html")
