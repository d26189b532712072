"""Trains a price model for each of 30 made-up towns. It needs `pip install scikit-learn`, of any version."""

from pathlib import Path

import joblib
import numpy as np
from sklearn.ensemble import RandomForestRegressor

TOWNS = 30

if __name__ == "__main__":
    for town in range(TOWNS):
        random = np.random.RandomState(town)
        homes = random.uniform([30, 1, 0], [200, 7, 100], (200, 3))
        prices = homes @ [2000 + 100 * town, 8000, -400] + random.normal(0, 10_000, len(homes))
        folder = Path(__file__).parent / "models" / f"town-{town:02}"
        folder.mkdir(parents=True, exist_ok=True)
        joblib.dump(RandomForestRegressor(20, max_depth=6, random_state=0).fit(homes, prices), folder / "model.joblib")
    print(f"Wrote {TOWNS} models into {folder.parent}")
