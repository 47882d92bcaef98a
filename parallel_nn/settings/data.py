"""How data is read, pre-processed and split."""

import re
from dataclasses import dataclass
from typing import Literal

from parallel_nn.errors import InputError, setting
from parallel_nn.settings.options import Settings, option

_DECIMAL = "A table's decimal mark, where 1,234 could be either."
_MISSING = "Codes that stand for a gap in a table or series, such as -200; or none."


@dataclass(frozen=True, kw_only=True)
class LaterSettings(Settings):
    """How data for a trained model is spelt, where that is not as the training data was."""

    levels: tuple[float, ...] | None = option(
        None, "The values for black and white in these arrays, such as 0,1.", metavar="LOW,HIGH"
    )
    missing: tuple[str, ...] | None = option(None, _MISSING, metavar="VALUES")
    decimal: Literal["point", "comma"] | None = option(None, _DECIMAL)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels is not None and (len(self.levels) != 2 or self.levels[0] == self.levels[1]):
            raise InputError(f"{setting('levels')} takes two different numbers, such as 0,1 or 0,255.")


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(Settings):
    """What can be done to each pattern alone, and so what `prepare` takes."""

    size: str | None = option(None, "Resize every image to this.", metavar="WIDTHxHEIGHT")
    crop: bool = option(False, f"Crop each image to its ink, then resize it: to 32x32 without {setting('size')}.")
    binarize: bool = option(False, "Turn each image into ink and ground, whatever the light and the paper.")
    ink: Literal["dark", "light"] | None = option(
        None, f"For {setting('binarize')} and {setting('crop')}; left out, it is found out."
    )
    colour: bool = option(False, "Keep red, green and blue instead of one grey level.")
    target: tuple[str, ...] | None = option(
        None,
        "The columns to predict, by name, number from 1 or range (17-20); or the array of targets.",
        metavar="COLUMNS",
    )
    sequence: tuple[str, ...] | None = option(
        None, "The column that names each row's recording or series.", metavar="COLUMN"
    )
    time: tuple[str, ...] | None = option(None, "The columns that put the rows in order of time.", metavar="COLUMNS")
    group: str | None = option(None, "The column whose values each stay on one side of a split.", metavar="COLUMN")
    ignore: tuple[str, ...] | None = option(None, "Columns to leave out.", metavar="COLUMNS")
    keep: tuple[str, ...] | None = option(
        None,
        "Columns that are inputs although they look like identifiers; in a forecast, inputs known up to now.",
        metavar="COLUMNS",
    )
    known: tuple[str, ...] | None = option(None, "A forecast's inputs that are known ahead.", metavar="COLUMNS")
    decimal: Literal["point", "comma"] | None = option(None, _DECIMAL)
    missing: tuple[str, ...] | None = option(None, _MISSING, metavar="VALUES")
    label_from: str | None = option(
        None, "Take each file's label from its name: what this pattern, or its first group, matches.", metavar="REGEX"
    )

    def __post_init__(self) -> None:
        if isinstance(self.size, tuple | list):
            object.__setattr__(self, "size", "x".join(map(str, self.size)))
        super().__post_init__()
        if self.size is not None:
            sides = re.fullmatch(r"\s*0*([1-9]\d{0,8})\s*(?:[xX\u00d7*,]\s*0*([1-9]\d{0,8})\s*)?", self.size)
            if not sides:
                raise InputError(f"--size must be WIDTHxHEIGHT in pixels, such as 32x32; not {self.size!r}.")
            object.__setattr__(self, "size", f"{sides[1]}x{sides[2] or sides[1]}")
        try:
            re.compile(self.label_from or "")
        except re.error as error:
            raise InputError(f"{setting('label_from')} {self.label_from} is no regular expression: {error}.") from None
        if self.binarize and self.colour:
            raise InputError(
                f"--binarize leaves no colour to keep. Give {setting('binarize')} or {setting('colour')}, not both."
            )

    @property
    def sides(self) -> tuple[int, int] | None:
        """The (height, width) that images are brought to, if these settings decide it."""
        if self.size is None:
            return (32, 32) if self.crop else None
        width, height = self.size.split("x")
        return int(height), int(width)


@dataclass(frozen=True, kw_only=True)
class DataSettings(ReadingSettings):
    window: int | None = option(None, "Steps in each window cut from a recording or series.", least=1, metavar="STEPS")
    stride: int | None = option(
        None, "Steps between windows; left out, a whole window, or 1 in a forecast.", least=1, metavar="STEPS"
    )
    horizon: int | None = option(None, "Steps ahead that a forecast learns at once.", least=1, metavar="STEPS")
    holdout: float | None = option(
        None,
        "Test on this fraction of the patterns, or on this many; of each series, on its end.",
        above=0,
        metavar="F",
    )
    split: Literal["random", "last"] | None = option(
        None, "Whether patterns are set aside at random or from the end; left out, from the end of a log."
    )
    train_per_class: int | None = option(
        None, "Train on the first N patterns of each class, and test on the rest.", least=1, metavar="N"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.holdout is not None and self.holdout >= 1 and not self.holdout.is_integer():
            raise InputError(f"--holdout must be a fraction below 1 or a whole number of patterns, not {self.holdout}.")
        if self.holdout is not None and self.train_per_class is not None:
            raise InputError(
                f"--holdout and {setting('train_per_class')} each choose the test patterns. Give one of them."
            )


@dataclass(frozen=True, kw_only=True)
class PreparingSettings(ReadingSettings):
    task: Literal["classify", "classify-steps", "regress", "forecast", "store"] = option(
        "classify", "What the targets are for; with store, a table need not have any."
    )
