"""Options that several commands share, most of them made from the settings' dataclasses."""

import argparse
import typing
from collections.abc import Callable, Collection
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any, Literal

from parallel_nn.errors import flag, spelt
from parallel_nn.settings.catalogue import MODELS, settings_class
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.options import Settings

if TYPE_CHECKING:
    from parallel_nn.cli.console import Console
    from parallel_nn.cluster.running import Placement
    from parallel_nn.data.dataset import Split
    from parallel_nn.data.encoding import Encoding
    from parallel_nn.settings.model import ModelSettings
    from parallel_nn.storage.runs import Run

DATA_HELP = (
    "`digits`, a folder of images or recordings, or a file: "
    "CSV, TSV, .xlsx, .parquet, .arff, .npz, .npy, .h5, .mat, IDX or .ts."
)


def add_settings(parser: argparse.ArgumentParser, kind: type[Settings], title: str, skip: Collection[str] = ()) -> None:
    """An option for each field. Its value stays text, or None, until `kind.pick(vars(arguments))` parses it."""
    group = parser.add_argument_group(title)
    for setting in fields(kind):
        if setting.name in skip:
            continue
        of_type, default = kind.kinds()[setting.name], setting.default
        text = spelt(setting.metadata["help"]).replace("%", "%%")
        if of_type is bool:
            action: Any = argparse.BooleanOptionalAction if default is not False else "store_true"
            group.add_argument(flag(setting.name), action=action, default=None, help=text)
            continue
        if default not in (None, ()):
            text += f" Default: {','.join(map(str, default)) if isinstance(default, tuple) else default}."
        action = _Accumulate if of_type == tuple[str, ...] else "store"
        group.add_argument(flag(setting.name), action=action, metavar=_metavar(setting, of_type), help=text)


def add_models(parser: argparse.ArgumentParser, declare: Callable[[argparse.ArgumentParser], None]) -> None:
    """MODEL DATA, with the model's and the data's options; `declare` adds the command's own to each model."""
    models = parser.add_subparsers(dest="model", metavar="MODEL", required=True)
    for name, description in MODELS.items():
        model = models.add_parser(name, help=description, description=description)
        model.add_argument("data", metavar="DATA", help=DATA_HELP)
        declare(model)
        add_settings(model, settings_class(name), "the model")
        add_settings(model, DataSettings, "the data")


def add_ranks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", type=int, metavar="RANKS", help="Ranks to start; 1 is the sequential run. Default: as many as help."
    )


def placement(arguments: argparse.Namespace) -> "Placement":
    from parallel_nn.cluster.running import Placement

    return Placement(arguments.n, team=arguments.team)


def typed(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in vars(arguments).items() if value is not None}


def split_as_typed(arguments: argparse.Namespace, earlier: "Run | None") -> dict[str, Any]:
    """The settings that choose the test patterns: these, or if none is given, those of the `earlier` run."""
    names = ("holdout", "train_per_class", "split")
    is_given = typed(arguments).keys() & {*names, "test"}
    return {name: getattr(earlier.sources if earlier and not is_given else arguments, name) for name in names}


def training_data(
    arguments: argparse.Namespace, console: "Console", earlier: "Run | None" = None, like: "Encoding | None" = None
) -> tuple["ModelSettings", "Split"]:
    """The settings and the data that `add_models` declared. Whatever was left open is as in the `earlier` run.

    `like` is the encoding of a network to start from.
    """
    given, kind = typed(arguments), settings_class(arguments.model)
    settings = kind.pick((asdict(earlier.settings) if earlier else {}) | given)
    reading = DataSettings.pick(split_as_typed(arguments, earlier) | given)

    from parallel_nn.data.loading import load_training
    from parallel_nn.jobs.resuming import reading_left_open
    from parallel_nn.jobs.training import validation_share

    # A run that began in format 1 has no patterns set aside: its model draws those that it validates on.
    validation = 0.0 if earlier and not earlier.problem.validation else validation_share(settings)

    def load(reading: DataSettings) -> "Split":
        scored = given.get("test"), validation, given.get("validate_on")
        return load_training(arguments.data, reading, settings.purpose, settings.seed, *scored, like)

    data = load(reading)
    if earlier and (as_begun := reading_left_open(earlier, given, data.encoding.settings)):
        del data
        data = load(replace(reading, **as_begun))
    console.note(*data.summary, *data.notes)
    return settings, data


class _Accumulate(argparse.Action):
    """A repeated option adds to its comma-separated list."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option_string: Any = None) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, value if earlier is None else f"{earlier},{value}")


def _metavar(setting: Any, of_type: Any) -> str:
    if typing.get_origin(of_type) is Literal:
        return "|".join(typing.get_args(of_type))
    return setting.metadata["metavar"] or {int: "N", float: "X"}.get(of_type, "TEXT")
