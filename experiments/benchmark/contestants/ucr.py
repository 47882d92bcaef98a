"""Fit and score a folder of .npz sets: FOLDER ours|MiniRocket SEED. Each side first fits one set, to load its code."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

FOLDER, WHO, SEED = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])


def measured(arrays: dict[str, np.ndarray]) -> tuple[float, float, float]:
    """The seconds in all, those of predicting, and the accuracy."""
    classifier: Any
    train, test = arrays["x_train"], arrays["x_test"]
    if WHO == "ours":
        from parallel_nn import ElmanClassifier

        classifier = ElmanClassifier(seed=SEED)
    else:
        from aeon.classification.convolution_based import MiniRocketClassifier

        classifier = MiniRocketClassifier(n_jobs=2, random_state=SEED)
        train, test = (np.ascontiguousarray(x.swapaxes(1, 2)) for x in (train, test))
    began = time.perf_counter()
    classifier.fit(train, arrays["y_train"])
    fitted = time.perf_counter()
    accuracy = (classifier.predict(test) == arrays["y_test"]).mean()
    return time.perf_counter() - began, time.perf_counter() - fitted, accuracy


sets = [dict(np.load(path)) for path in sorted(FOLDER.glob("*.npz"))]
measured(sets[0])
seconds, predicting, accuracy = np.sum([measured(each) for each in sets], axis=0)
print(json.dumps({"seconds": seconds, "predict_seconds": predicting, "accuracy": accuracy / len(sets)}))
