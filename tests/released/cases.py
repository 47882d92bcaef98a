"""The command lines whose files and answers, as version 0.1.0 gave them, lie in `runs/`. They run in `data/`."""

RUNS = {
    "bayes-table": "bayes plants.csv --target kind --covariance per-class",
    "squares-table": "linear plants.csv --target kind",
    "perceptron-table": "linear plants.csv --target kind --rule perceptron --phi random --phi-features 12 --epochs 5",
    "piecewise-table": "linear plants.csv --target kind --rule piecewise --pieces 2",
    "elman-table": "elman plants.csv --target kind --hidden 4 --epochs 20",
    "elman-images": "elman glyphs --holdout 0.5 --hidden 4 --epochs 3",
    "elman-regression": "elman plants.csv --task regress --target height --hidden 4 --epochs 20",
    "elman-forecast": "elman tides.csv --task forecast --target level --window 6 --hidden 4 --epochs 5",
    "hopfield-images": "hopfield glyphs --rule centred",
    "synergetic-images": "synergetic glyphs --holdout 0.5 --features fourier",
}
"""What follows `parallel-nn train`."""

CHECKPOINTS = {
    "plain": "elman glyphs --hidden 6,5 --epochs 8",
    "dropout": "elman glyphs --hidden 6,5 --epochs 8 --dropout 0.2",
    "validation": "elman plants.csv --target kind --hidden 6 --epochs 8 --validation 0.25",
}
"""Each was stopped part of the way."""


def questions(name):
    """The commands to ask of a run, without the run file, which follows their first word."""
    data = RUNS[name].split()[1]
    if "forecast" in name:
        return [f"forecast {data} --steps 4", f"assess {data}"]
    recall = [f"recall {data} --noise 0.1"] if name.startswith(("hopfield", "synergetic")) else []
    return [f"predict {data}", f"assess {data}", *recall]
