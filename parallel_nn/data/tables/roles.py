"""What each column of a table is for: the target, an input, or something that must never be an input."""

from dataclasses import dataclass, field

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.dataset import Request, listed
from parallel_nn.data.tables.sheets import Sheet, unnamed
from parallel_nn.data.tables.times import holds_dates, is_calendar_name, is_clock_name, words
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array

_TARGET_NAMES = ("target", "label", "labels")
_LIKELY_TARGET_NAMES = ("class", "y", "species", "outcome", "diagnosis", "category")
_THINGS = {"sample", "row", "record", "case", "serial", "subject", "patient", "participant", "user", "customer"}
_RECORDINGS = {"sequence", "seq", "recording", "series", "utterance", "session", "trial", "instance"}
_IDENTIFIERS = {"index", "idx", "rownames", "unnamed0", "filename", "file", *_THINGS, *_RECORDINGS}


@dataclass
class Roles:
    target: list[str] = field(default_factory=list)
    sequence: list[str] = field(default_factory=list)
    time: list[str] = field(default_factory=list)
    group: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)

    def free(self, sheet: Sheet) -> list[str]:
        """The columns that have no role yet."""
        taken = {*self.target, *self.sequence, *self.time, *self.group, *self.ignore}
        return [name for name in sheet.columns if name not in taken]


def given_roles(sheet: Sheet, request: Request) -> Roles:
    """The roles that the options give. Later data need not have those columns."""
    roles = Roles()
    for option in ("target", "sequence", "time", "group", "ignore", "keep"):
        value = getattr(request.settings, option) or ()
        wanted = (value,) if isinstance(value, str) else value
        if request.like is None:
            setattr(roles, option, sheet.find(wanted, f"--{option}"))
        elif all(found := [sheet.named(name) for name in wanted]):
            setattr(roles, option, found)
    if both := set(roles.target) & {*roles.sequence, *roles.time, *roles.ignore, *roles.keep}:
        raise InputError(f"Column {min(both)!r} is the --target, and cannot be named by another option as well.")
    return roles


def guess_target(sheet: Sheet, roles: Roles, request: Request) -> list[str]:
    """The target, by its name or by its place. Where there is more than one likely answer, the user is asked."""
    free = [name for name in roles.free(sheet) if name not in roles.keep and not is_identifier(sheet, name)]
    likely = _named_as_target(sheet, free, request.purpose == "regress")
    if not likely and len(free) > 1 and request.purpose == "regress":
        likely = [free[-1]] if sheet.is_numeric(free[-1]) and not is_calendar_name(free[-1]) else []
    elif not likely and len(free) > 1:
        likely = _likely_classes(sheet, free, request.purpose == "store")
    if len(likely) == 1:
        sheet.notes.append(f"The target is taken to be {likely[0]!r}; --target names another column.")
        return likely
    if request.purpose == "store":
        return []
    could = f"It could be {listed(likely)}" if likely else f"The columns are {listed(list(sheet.columns), 30)}"
    task = "" if likely or request.purpose == "regress" else ", and for a quantity --task regress"
    raise InputError(f"Which column of {sheet.name} is the target? {could}. Give --target COLUMN{task}.")


def _named_as_target(sheet: Sheet, free: list[str], real: bool) -> list[str]:
    fitting = sheet.is_numeric if real else lambda name: not sheet.is_numeric(name) or _is_whole(sheet, name)
    if sure := [name for name in free if name.casefold() in _TARGET_NAMES]:
        return sure
    likely = [name for name in free if name.casefold() in _LIKELY_TARGET_NAMES and fitting(name)]
    if real or not likely or free[-1] in likely:
        return likely[-1:] if likely and free[-1] in likely else likely
    # A passenger's class is no target if the last column says whether they survived.
    rival = _like_classes(sheet, free[-1]) and sheet.keys(free[-1]).min() >= 0 and not is_calendar_name(free[-1])
    return likely + [free[-1]] * bool(rival)


def _likely_classes(sheet: Sheet, free: list[str], optional: bool) -> list[str]:
    texts = [name for name in free if not sheet.is_numeric(name) and _like_classes(sheet, name)]
    if free[-1] in texts and free[0] not in texts:
        return [free[-1]]
    ends = [name for name in (free[0], free[-1]) if not is_calendar_name(name) and not is_clock_name(name)]
    ends = [name for name in ends if _like_classes(sheet, name)]
    if optional and not texts and all(sheet.is_clean(name) for name in free):
        # The last pixel of a pattern of two values is no label.
        inner = {value for name in free[1:-1] for value in np.unique(sheet.numbers(name)).tolist()}
        ends = [name for name in ends if set(np.unique(sheet.numbers(name)).tolist()) != inner and len(inner) > 2]
    likely = list(dict.fromkeys([*ends, *texts]))
    return likely if len(likely) != 1 or likely[0] in ends else []


def _like_classes(sheet: Sheet, name: str) -> bool:
    count = _distinct(sheet.keys(name))
    if not sheet.is_numeric(name):
        return 2 <= count <= max(2, len(sheet) * 2 / 3) and not holds_dates(sheet, name)
    return _is_whole(sheet, name) and 2 <= count <= min(max(2, len(sheet) / 2), max(20, len(sheet) ** 0.5))


def choose_inputs(sheet: Sheet, roles: Roles, by_rows: bool) -> list[str]:
    """The free columns, less identifiers, dates and free text, each of which is reported."""
    inputs = []
    clocks = roles.time + [name for name in roles.free(sheet) if is_clock_name(name)]
    for name in roles.free(sheet):
        if name in roles.keep:
            limits.require_categories(0 if sheet.is_clean(name) else _distinct(sheet.keys(name)), name)
            inputs.append(name)
            continue
        if by_rows and not roles.group:
            _refuse_recordings(sheet, name, roles, clocks)
        if reason := _reason_to_leave_out(sheet, name):
            sheet.notes.append(f"Column {name!r} is not an input: {reason}. --keep makes it one.")
        else:
            inputs.append(name)
    if not inputs:
        raise InputError(f"{sheet.name} has no column left as an input. Check the separator, --ignore and --keep.")
    return inputs


def is_identifier(sheet: Sheet, name: str) -> bool:
    """Whether a column names its rows: by its heading, or by counting them."""
    if sheet.is_numeric(name) and not _is_whole(sheet, name):
        return False
    parts = words(name)
    numbered = len(parts) == 2 and parts[0] in _THINGS | _RECORDINGS and parts[1] in ("number", "no", "nr", "index")
    if numbered or "".join(parts) in _IDENTIFIERS or (parts and {parts[0], parts[-1]} & {"id", "uuid", "guid"}):
        return True
    first = name == next(iter(sheet.columns))
    if first and sheet.headed and name == unnamed(0) and _distinct(sheet.keys(name)) == len(sheet):
        return True
    if len(sheet) < 10 or len(sheet.columns) < 3 or not sheet.is_clean(name):
        return False
    values = sheet.numbers(name)
    counts = np.ptp(values) == len(values) - 1 and _distinct(sheet.keys(name)) == len(values)
    return bool((first and counts) or (counts and (np.diff(values) == 1).all()))


def _reason_to_leave_out(sheet: Sheet, name: str) -> str | None:
    if is_identifier(sheet, name):
        return "it is an identifier"
    if holds_dates(sheet, name) or {"date", "datetime", "timestamp"} & set(words(name)[:1] + words(name)[-1:]):
        return "it holds dates"
    if sheet.is_numeric(name):
        return None
    keys = sheet.keys(name)
    count = _distinct(keys)
    if count > limits.CATEGORIES or (count > 10 and 2 * count > len(keys)):
        return f"it has {count:,} different texts, like names or remarks"
    return None


def _refuse_recordings(sheet: Sheet, name: str, roles: Roles, clocks: list[str]) -> None:
    """Stop at a long table read row by row: a holdout would score well on the neighbours of its training rows."""
    if sheet.is_numeric(name) and not _is_whole(sheet, name):
        return
    keys = sheet.keys(name)
    count = _distinct(keys)
    if count < 4 or 3 * count > len(keys):
        return
    if not is_identifier(sheet, name) and not _marks_recordings(sheet, keys, roles, [c for c in clocks if c != name]):
        return
    raise InputError(
        f"Column {name!r} of {sheet.name} looks like an identifier: its {count:,} values each cover about "
        f"{len(keys) // count} rows. If the rows are the steps of recordings, give --sequence {name!r}. If they are "
        f"separate patterns of one subject, give --group {name!r}. Otherwise give --ignore or --keep with it."
    )


def _marks_recordings(sheet: Sheet, keys: Array, roles: Roles, clocks: list[str]) -> bool:
    """Whether two of three signs agree: the values come in runs, each has one target, and time restarts in each."""
    count, within = _distinct(keys), np.diff(keys) == 0
    in_runs = len(keys) - within.sum() == count
    if not in_runs and not clocks:
        return False
    target = sheet.keys(roles.target[0]) if roles.target else keys
    settles_target = count >= 6 and _distinct_pairs(keys, target) == count > _distinct(target)
    timed = any(_distinct_pairs(keys, times) == len(keys) > _distinct(times) for times in map(sheet.keys, clocks))
    timed |= in_runs and any(
        counts_rows(sheet, name, within) and not is_identifier(sheet, name) for name in roles.free(sheet)[:3]
    )
    return int(in_runs) + int(settles_target) + int(timed) >= 2


def counts_rows(sheet: Sheet, name: str, within: Array) -> bool:
    """Whether a column goes up by one wherever the mask says that a row is of the same recording as the one before."""
    return bool(within.sum() > 3 and sheet.is_clean(name) and (np.diff(sheet.numbers(name))[within] == 1).all())


def _is_whole(sheet: Sheet, name: str) -> bool:
    if not sheet.is_clean(name):
        return False
    return sheet.columns[name].dtype.kind in "iu" or not (np.nan_to_num(sheet.numbers(name)) % 1).any()


def _distinct(keys: Array) -> int:
    return int(np.count_nonzero(np.bincount(keys + 1)[1:]))


def _distinct_pairs(first: Array, second: Array) -> int:
    return len(np.unique((first + 1) * (second.max() + 2) + second))
