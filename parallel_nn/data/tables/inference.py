"""The one step that decides a table's schema: time first, then the target, then the inputs. Options overrule each."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.dataset import Request, listed
from parallel_nn.data.tables import checks, times
from parallel_nn.data.tables.cells import words
from parallel_nn.data.tables.schema import Names, Rows, Schema, unnamed
from parallel_nn.data.tables.table import Table
from parallel_nn.errors import InputError, setting

_TARGET_NAMES = ("target", "label", "labels")
_LIKELY_TARGET_NAMES = ("class", "y", "species", "outcome", "diagnosis", "category")
_LONGEST_ROUND = 366
"""No part of the calendar counts further."""
_THINGS = {"sample", "row", "record", "case", "serial", "subject", "patient", "participant", "user", "customer"}
_THINGS |= {"sequence", "seq", "recording", "series", "utterance", "session", "trial", "instance"}
_IDENTIFIERS = {"index", "idx", "rownames", "unnamed0", "filename", "file", *_THINGS}


def infer(table: Table, request: Request, all_inputs: bool) -> Schema:
    """The schema of training data, or of later data for a model that was trained on an array."""
    schema, keep = _given(table, request, "patterns" if all_inputs else _rows(table, request))
    if all_inputs:
        schema = replace(schema, inputs=schema.columns)
    elif schema.rows == "series":
        schema = _series(table, schema, keep, request)
    else:
        if schema.rows == "steps" and not schema.time:
            schema = with_time(table, schema, keep)
        schema = _with_target(table, schema, keep, request)
        if schema.rows == "patterns" and request.like is None:
            schema = checks.as_log(table, schema, keep, request.purpose == "regress")
        schema = replace(schema, inputs=_inputs(table, schema, keep))
        if request.like is None:
            schema = checks.without_leaks(table, schema, keep, request.purpose == "regress")
    keep = () if schema.rows == "series" else keep  # there it does not make categories of numbers with gaps
    is_number = {name: table.is_clean(name) if name in keep else table.is_numeric(name) for name in schema.inputs}
    return replace(
        schema,
        texts=tuple(name for name in schema.inputs if not is_number[name] and name not in schema.target),
        units=tuple((name, unit) for name, unit in table.units.items() if unit),
    )


def _rows(table: Table, request: Request) -> Rows:
    if request.purpose == "forecast":
        return "series"
    stepped = table.files or request.settings.sequence or request.settings.window or request.purpose == "classify-steps"
    return (
        "steps"
        if stepped or (request.like and request.like.kind == "sequences" and request.like.shape[1] > 1)
        else "patterns"
    )


def _given(table: Table, request: Request, rows: Rows) -> tuple[Schema, Names]:
    """What the options say, and the columns to keep."""
    schema = Schema(rows, tuple(table.columns), table.headed, decimal=table.decimal or "point", missing=table.missing)
    settings = request.settings
    if request.like:  # those options named arrays
        return schema, ()
    roles = {role: table.find(getattr(settings, role) or (), role) for role in ("target", "sequence", "time", "ignore")}
    keep, group = (
        table.find(settings.keep or (), "keep"),
        table.find([settings.group] if settings.group else (), "group"),
    )
    others = {*roles["sequence"], *roles["time"], *roles["ignore"]}
    if both := set(roles["target"]) & {*others, *keep} or set(keep) & {*others, *group}:
        raise InputError(f"Column {min(both)!r} is named by two options that give it different roles. Name it in one.")
    return replace(schema, group=group, preamble=table.preamble, **roles), keep  # type: ignore[arg-type]


def with_time(table: Table, schema: Schema, inputs: Collection[str]) -> Schema:
    """The schema with the columns, other than `inputs`, that put the rows of a series or of recordings in order."""
    free = [name for name in schema.free if name not in inputs]
    if schema.rows != "series":
        return replace(schema, time=tuple(_time_of_steps(table, schema, free)))
    found = _time_of_series(table, free)
    return replace(schema, time=tuple(found or (_counter_of_series(table, schema, free) if schema.sequence else ())))


def _counter_of_series(table: Table, schema: Schema, free: list[str]) -> list[str]:
    """Among many series, a number such as the week that comes once in each, and that does not go round."""
    owners = checks.owners(table, schema)
    order = np.argsort(owners, kind="stable")
    for name in [name for name in free if times.is_calendar_name(name) and table.is_clean(name)]:
        values = table.numbers(name)
        steps = np.diff(values[order])[np.diff(owners[order]) == 0]
        is_once = table.joint_keys((*schema.sequence, name)).max() + 1 == len(table)
        if is_once and ((steps > 0).all() or (steps < 0).all() or values.max() > _LONGEST_ROUND):
            return [name]
    within = np.diff(owners) == 0
    return [name for name in free[:1] if len(free) + len(schema.target) > 1 and checks.counts_rows(table, name, within)]


def _time_of_series(table: Table, free: list[str]) -> list[str]:
    found = [
        name
        for name in free
        if times.tells_time(table, name) and (len(table.columns) > 1 or not table.is_numeric(name))
    ]
    anchors = [name for name in found if times.is_dated(table, name) or not times.is_calendar_name(name)]
    if anchors and not times.is_time(table, found[0]) and table.is_clean(found[0]):
        return found[1:] if anchors[1:] else found[:1]  # dates overrule a first column that counts the rows
    if anchors:
        return found
    when = times.moments(table, tuple(found))  # hours or months alone go round, unless they never come again
    return (
        found
        if when is not None and np.diff(np.sort(when)).all() and (len(found) == 1 or times.is_steady(when))
        else []
    )


def _time_of_steps(table: Table, schema: Schema, free: list[str]) -> list[str]:
    within = np.diff(checks.owners(table, schema)) == 0
    named = [name for name in free if times.is_clock_name(name) or times.holds_dates(table, name)]
    return named or [name for name in free[:3] if len(free) > 1 and checks.counts_rows(table, name, within)][:1]


def _series(table: Table, schema: Schema, keep: Names, request: Request) -> Schema:
    if schema.group:
        raise InputError(
            f"A series is divided in time. Leave out {setting('group')}; for many, give {setting('sequence')}."
        )
    known = table.find(() if request.like else request.settings.known or (), "known")
    if both := set(known) & {*keep, *set(schema.columns).difference(schema.free)}:
        raise InputError(f"Column {min(both)!r} is named by two options that give it different roles. Name it in one.")
    schema = schema if schema.time else with_time(table, schema, (*keep, *known))
    free = [name for name in schema.free if name not in (*keep, *known)]
    if not schema.sequence:
        checks.refuse_many_series(
            table,
            replace(schema, ignore=(*schema.ignore, *keep, *known)),
            [name for name in free if is_identifier(table, name)],
        )
    target = schema.target or _measured(table, free)
    for name in (*keep, *known):
        limits.require_categories(0 if table.is_numeric(name) else table.distinct(name), name)
    return replace(schema, target=target, known=known, inputs=(*target, *keep, *known))


def _measured(table: Table, free: list[str]) -> Names:
    """What a series forecasts unless told: its numbers, other than those that count or time its rows."""
    names = [name for name in free if table.is_numeric(name) and table.distinct(name)]
    if len(table.columns) > 1:
        names = [name for name in names if not is_identifier(table, name) and not times.tells_time(table, name)]
    if not names:
        raise InputError(f"{table.name} has no numbers to forecast among {listed(list(table.columns))}.")
    return tuple(names)


def _with_target(table: Table, schema: Schema, keep: Names, request: Request) -> Schema:
    real, like = request.purpose == "regress", request.like
    if not schema.target and table.files is None:
        free = [name for name in schema.free if name not in keep and not is_identifier(table, name)]
        if like and len(free) != np.prod(like.shape[schema.rows == "steps" :]) + 1:
            return schema
        schema = replace(schema, target=_guess_target(table, free, request))
    if len(schema.target) == 1 and not real and not like:
        siblings = checks.one_hot_group(table, schema.target[0], [n for n in schema.free if n not in keep])
        if siblings:
            table.notes.append(f"{listed(siblings)} have one 1 in each row, so together they are the label.")
            return replace(schema, target=siblings)
    return schema


def _guess_target(table: Table, free: list[str], request: Request) -> Names:
    """The target, by its name or by its place. Where there is more than one likely answer, the user is asked."""
    real = request.purpose == "regress"
    likely = _named_as_target(table, free, real)
    if not likely and len(free) > 1 and real:
        likely = [free[-1]] if table.is_numeric(free[-1]) and not times.is_calendar_name(free[-1]) else []
    elif not likely and len(free) > 1:
        likely = _likely_classes(table, free, request.purpose == "store")
    if len(likely) == 1:
        table.notes.append(f"The target is taken to be {likely[0]!r}; {setting('target')} names another column.")
    if len(likely) == 1 or request.purpose == "store":
        return tuple(likely) if len(likely) == 1 else ()
    could = f"It could be {listed(likely)}" if likely else f"The columns are {listed(list(table.columns), 30)}"
    task = "" if likely or real else f", and for a quantity {setting('task')} regress"
    raise InputError(f"Which column of {table.name} is the target? {could}. Give {setting('target')} COLUMN{task}.")


def _named_as_target(table: Table, free: list[str], real: bool) -> list[str]:
    fitting = table.is_numeric if real else lambda name: not table.is_numeric(name) or table.is_whole(name)
    if sure := [name for name in free if name.casefold() in _TARGET_NAMES]:
        return sure
    likely = [name for name in free if name.casefold() in _LIKELY_TARGET_NAMES and fitting(name)]
    if real or not likely or free[-1] in likely:
        return likely[-1:] if likely and free[-1] in likely else likely
    # A passenger's class is no target if the last column says whether they survived.
    rival = _like_classes(table, free[-1]) and table.keys(free[-1]).min() >= 0 and not times.is_calendar_name(free[-1])
    return likely + [free[-1]] * bool(rival)


def _likely_classes(table: Table, free: list[str], optional: bool) -> list[str]:
    texts = [name for name in free if not table.is_numeric(name) and _like_classes(table, name)]
    if free[-1] in texts and free[0] not in texts:
        return [free[-1]]
    ends = [name for name in (free[0], free[-1]) if not times.is_time(table, name) and _like_classes(table, name)]
    if optional and not texts and all(map(table.is_clean, free)):
        # The last pixel of a pattern of two values is no label.
        inner = {value for name in free[1:-1] for value in np.unique(table.numbers(name)).tolist()}
        ends = [name for name in ends if set(np.unique(table.numbers(name)).tolist()) != inner and len(inner) > 2]
    likely = list(dict.fromkeys([*ends, *texts]))
    return likely if len(likely) != 1 or likely[0] in ends else []


def _like_classes(table: Table, name: str) -> bool:
    if not table.is_numeric(name):
        return 2 <= table.distinct(name) <= max(2, len(table) * 2 / 3) and not times.holds_dates(table, name)
    return table.is_whole(name) and 2 <= table.distinct(name) <= min(max(2, len(table) / 2), max(20, len(table) ** 0.5))


def _inputs(table: Table, schema: Schema, keep: Names) -> Names:
    """The free columns, less identifiers, dates and free text, each of which is reported."""
    inputs, clocks = [], [*schema.time, *filter(times.is_clock_name, schema.free)]
    for name in schema.free:
        if name in keep:
            limits.require_categories(0 if table.is_clean(name) else table.distinct(name), name)
        elif schema.rows == "patterns" and not schema.group:
            checks.refuse_recordings(table, schema, name, clocks, is_identifier)
        if name not in keep and (reason := _reason_to_leave_out(table, name)):
            table.notes.append(f"Column {name!r} is not an input: {reason}. {setting('keep')} makes it one.")
        else:
            inputs.append(name)
    if not inputs:
        raise InputError(f"{table.name} has no column left as an input. Check the separator, and {setting('keep')}.")
    return tuple(inputs)


def is_identifier(table: Table, name: str) -> bool:
    """Whether a column names its rows: by its heading, or by counting them."""
    if table.is_numeric(name) and not table.is_whole(name):
        return False
    if _is_identifier_name(words(name)):
        return True
    first = name == next(iter(table.columns))
    if first and table.headed and name == unnamed(0) and table.distinct(name) == len(table):
        return True
    if len(table) < 10 or len(table.columns) < 3 or not table.is_clean(name):
        return False
    values = table.numbers(name)
    return bool(
        np.ptp(values) == len(table) - 1 == table.distinct(name) - 1 and (first or (np.diff(values) == 1).all())
    )


def _is_identifier_name(parts: list[str]) -> bool:
    numbered = len(parts) == 2 and parts[0] in _THINGS and parts[1] in ("number", "no", "nr", "index")
    return numbered or "".join(parts) in _IDENTIFIERS or bool({*parts[:1], *parts[-1:]} & {"id", "uuid", "guid"})


def _reason_to_leave_out(table: Table, name: str) -> str | None:
    if is_identifier(table, name):
        return "it is an identifier"
    if times.holds_dates(table, name) or {"date", "datetime", "timestamp"} & {*words(name)[:1], *words(name)[-1:]}:
        return "it holds dates"
    count = 0 if table.is_numeric(name) else table.distinct(name)
    if count > limits.CATEGORIES or (count > 10 and 2 * count > len(table)):
        return f"it has {count:,} different texts, like names or remarks"
    return None
