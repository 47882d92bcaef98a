"""Tables as datasets: a pattern a row, recordings with a row a step, or one series."""

import re
from dataclasses import replace

import numpy as np

from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, listed
from parallel_nn.data.encoding import Kind
from parallel_nn.data.labels import spelling
from parallel_nn.data.limits import require_memory
from parallel_nn.data.sequences.recordings import gather_recordings, guess_clock
from parallel_nn.data.tables import cells
from parallel_nn.data.tables.roles import Roles, choose_inputs, given_roles, guess_target, is_identifier
from parallel_nn.data.tables.sheets import Sheet, unnamed
from parallel_nn.data.tables.times import joint_moments, tells_time
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array


def from_sheet(sheet: Sheet, request: Request, files: Array | None = None) -> Dataset:
    """`files` numbers each row's recording, where the sheet was joined from a file for each."""
    like = request.like
    if like and like.header:
        align(sheet, request)
    roles = given_roles(sheet, request)
    if request.purpose == "forecast":
        return _series(sheet, roles, request)
    stepped = files is not None or is_stepped(request)
    if stepped and not roles.time:
        roles.time = guess_clock(sheet, roles, files, request)
    if files is None and not roles.target and _may_hold_target(sheet, roles, request):
        roles.target = guess_target(sheet, roles, request)
    roles.inputs = known_inputs(sheet, request) if like and like.columns else choose_inputs(sheet, roles, not stepped)
    if files is None and not roles.target and request.targets == "required" and like and like.settings.target:
        raise InputError(f"{sheet.name} lacks the target, {listed(like.settings.target)}. Add that column.")
    data = by_rows(sheet, roles, request, "table")
    rows = np.arange(len(sheet))
    if roles.target and request.targets != "ignored":
        data, rows = _with_targets(data, sheet, roles, request)
    if stepped:
        return gather_recordings(data, sheet, roles, rows, files, request)
    return data if len(rows) == len(sheet) else _only(data, rows)


def is_stepped(request: Request) -> bool:
    """Whether a table's rows are to be the steps of recordings."""
    like = request.like
    recordings = like is not None and like.kind == "sequences" and (like.columns is not None or like.shape[1] > 1)
    return recordings or bool(request.settings.sequence or request.settings.window)


def by_rows(sheet: Sheet, roles: Roles, request: Request, kind: Kind) -> Dataset:
    """The inputs of all rows, with text numbered and NaN for what is missing."""
    known = request.like.columns if request.like else None
    names = [column.name for column in known] if known else roles.inputs
    require_memory(16 * len(sheet) * len(names), sheet.name, "Save the data as .npy or .h5.")
    values, categories = np.empty((len(names), len(sheet))), {}
    for place, (name, source) in enumerate(zip(names, roles.inputs, strict=True)):
        numeric = sheet.is_clean(source) if source in roles.keep else sheet.is_numeric(source)
        if known[place].categories is None if known else numeric:
            way_out = "Correct it, or leave the column out with --ignore; with --keep its cells are categories."
            values[place] = sheet.numbers(source, "Correct it." if known else way_out)
        else:
            values[place], categories[name] = _categories(sheet, source)
    settings = request.settings
    if request.like is None:
        chosen = {"target": roles.target, "sequence": roles.sequence, "ignore": roles.ignore, "keep": roles.keep}
        single = {"time": next(iter(roles.time), None), "group": next(iter(roles.group), None)}
        settings = replace(settings, **{name: tuple(found) or None for name, found in chosen.items()}, **single)  # type: ignore[arg-type]
    return Dataset(
        *(sheet.name, kind, Stack.of(sheet.name, np.ascontiguousarray(values.T)), settings),
        ids=_ids(sheet, roles),
        groups=_groups(sheet, roles),
        columns=tuple(names),
        categories=categories,
        header=tuple(sheet.columns),
        notes=sheet.notes,
    )


def known_inputs(sheet: Sheet, request: Request) -> list[str]:
    """This sheet's names for the columns that the model was trained on."""
    assert request.like is not None and request.like.columns is not None
    found = {column.name: sheet.named(column.name) for column in request.like.columns}
    if lacking := [name for name, source in found.items() if source is None]:
        raise InputError(
            f"{sheet.name} lacks the column(s) {listed(lacking)}, which the model was trained on. "
            f"It has {listed(list(sheet.columns), 30)}."
        )
    return [source for source in found.values() if source]


def align(sheet: Sheet, request: Request) -> None:
    """Where either table has no header, columns can only match by position."""
    assert request.like is not None and request.like.header is not None
    header = list(request.like.header)
    if sheet.headed and header != [unnamed(position) for position in range(len(header))]:
        return
    unlabelled = [name for name in header if name not in (request.settings.target or ())]
    for names in (header, unlabelled, [column.name for column in request.like.columns or ()]):
        if len(names) == len(sheet.columns):
            return sheet.rename(names)
    raise InputError(
        f"{sheet.name} has {len(sheet.columns)} columns and the training table had {len(header)}, and without a "
        "header in both they can only be matched by position. Give the same columns, with or without the target."
    )


def _may_hold_target(sheet: Sheet, roles: Roles, request: Request) -> bool:
    if request.like is None:
        return True
    if request.like.columns is not None:
        return False
    free = [name for name in roles.free(sheet) if not is_identifier(sheet, name)]
    return len(free) == np.prod(request.like.shape) + 1


def _categories(sheet: Sheet, name: str) -> tuple[Array, tuple[str, ...]]:
    """Each row's category, and their names."""
    codes, texts = _respelled(sheet, name)
    present = set(texts) - cells.MISSING
    kept = [text for text in sheet.coded(name)[1] if text in present]
    number = {text: place for place, text in enumerate(kept)}
    return np.array([number.get(text, np.nan) for text in texts])[codes], tuple(kept)


def _respelled(sheet: Sheet, name: str) -> tuple[Array, list[str]]:
    """`Sheet.coded`, with a rare spelling such as "Setosa." taken for the usual one. "A" and "a" stay apart."""
    codes, texts = sheet.coded(name)
    counts, texts = np.bincount(codes), list(texts)
    usual: dict[object, int] = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        other = usual.setdefault(spelling(texts[code]), code)
        if other == code or texts[other] in cells.MISSING or texts[code] in cells.MISSING or len(texts[code]) == 1:
            continue
        if 5 * counts[code] <= counts[other]:
            sheet.notes.append(f"In column {name!r}, {texts[code]!r} is taken as a spelling of {texts[other]!r}.")
            texts[code] = texts[other]
        else:
            sheet.notes.append(f"In column {name!r}, {texts[code]!r} and {texts[other]!r} are kept apart, as written.")
    return codes, texts


def _ids(sheet: Sheet, roles: Roles) -> list[str] | None:
    inputs = {*roles.inputs, *roles.target}
    for name in sheet.columns:
        if name not in inputs and is_identifier(sheet, name) and len(sheet.coded(name)[1]) == len(sheet):
            return sheet.texts(name).tolist()
    return None


def _groups(sheet: Sheet, roles: Roles) -> Array | None:
    if not roles.group:
        return None
    keys = sheet.keys(roles.group[0])
    if keys.min() < 0:
        raise InputError(f"{sheet.place(int(keys.argmin()))}: the --group {roles.group[0]!r} is missing. Fill it in.")
    return keys


def _with_targets(data: Dataset, sheet: Sheet, roles: Roles, request: Request) -> tuple[Dataset, Array]:
    """The dataset with a target for every row, and the rows in which that is not missing."""
    if request.purpose == "regress":
        way_out = "Correct it, or for labels give --task classify."
        targets = np.stack([sheet.numbers(name, way_out) for name in roles.target], axis=1)
        missing = np.isnan(targets).any(axis=1)
    elif len(roles.target) > 1:
        raise InputError(f"--target names {len(roles.target)} columns, and classes come from one. Name one.")
    else:
        targets, missing = _labels(sheet, roles.target[0])
    if missing.any() and (request.targets == "optional" and (request.like or missing.all())):
        return data, np.arange(len(sheet))
    if missing.all():
        raise InputError(
            f"The target {listed(roles.target)} of {sheet.name} has no values. Name another with --target."
        )
    if missing.any():
        sheet.notes.append(
            f"Left out {missing.sum():,} row(s) with no target, the first at {sheet.place(int(missing.argmax()))}."
        )
    return replace(data, targets=targets, outputs=tuple(roles.target)), np.flatnonzero(~missing)


def _labels(sheet: Sheet, name: str) -> tuple[Array, Array]:
    codes, texts = _respelled(sheet, name)
    # Among codes such as EU and AS, NA is North America.
    coded = all(re.fullmatch(r"[A-Z]{2,4}|", text) for text in texts) and any(len(t) == 2 and t != "NA" for t in texts)
    missing = np.array([text in cells.MISSING and not (coded and text == "NA") for text in texts])
    if sheet.decimal == "comma" and sheet.is_clean(name) and len(texts) > 20:
        texts = [text.replace(",", ".") for text in texts]  # so that a quantity is seen to be one
    return np.array(texts, object)[codes], missing[codes]


def _only(data: Dataset, rows: Array) -> Dataset:
    assert data.targets is not None
    return replace(
        data,
        values=Stack.of(data.name, data.values.array()[rows]),
        targets=data.targets[rows],
        ids=list(data.names(rows)),
        groups=None if data.groups is None else data.groups[rows],
    )


def _series(sheet: Sheet, roles: Roles, request: Request) -> Dataset:
    if roles.sequence or roles.group:
        raise InputError("--task forecast takes one long series, and no --sequence or --group. Leave that out.")
    known = known_inputs(sheet, request) if request.like and request.like.columns else roles.target
    free = [name for name in roles.free(sheet) if name not in (*known, *roles.keep)]
    clocks = roles.time + [name for name in free if tells_time(sheet, name)]
    if len(sheet.columns) == 1 and sheet.is_numeric(*sheet.columns):
        clocks = []
    rest = [name for name in roles.free(sheet) if name not in clocks]
    roles.inputs = known or [
        n for n in rest if n in roles.keep or (sheet.is_numeric(n) and not is_identifier(sheet, n))
    ]
    roles.inputs = [name for name in roles.inputs if name in known or (sheet.keys(name) >= 0).any()]
    if not roles.inputs:
        raise InputError(f"{sheet.name} has no numbers to forecast among {listed(list(sheet.columns))}. Give --target.")
    for name in roles.inputs:
        sheet.numbers(name)
    data = by_rows(sheet, roles, request, "series")
    if request.like is None and len(roles.inputs) < len(sheet.columns):
        unused = [name for name in sheet.columns if name not in roles.inputs]
        sheet.notes.append(f"Forecasting {listed(roles.inputs)}; not inputs: {listed(unused)}.")
    return _in_time_order(data, sheet, roles.time or clocks) if clocks else data


def _in_time_order(data: Dataset, sheet: Sheet, clocks: list[str]) -> Dataset:
    times = joint_moments(sheet, clocks)
    ids = np.array([" ".join(parts) for parts in zip(*map(sheet.texts, clocks), strict=True)], object)
    if times is None:
        sheet.notes.append(
            f"{listed(clocks)} cannot be read as a time, so the rows are taken in the order of the file."
        )
        return replace(data, ids=ids.tolist())
    order = np.argsort(times, kind="stable")
    steps = np.diff(times[order])
    if not steps.all():
        row = int(order[steps.argmin() + 1])
        raise InputError(
            f"{sheet.place(row)}: the time {ids[row]!r} comes twice, and a series has one row for each time. "
            f"Keep one series in the file; or give --ignore {clocks[0]!r} to take the rows in the order of the file."
        )
    if (order != np.arange(len(order))).any():
        sheet.notes.append(f"The rows of {sheet.name} were put in the order of {listed(clocks)}.")
    if len(steps) and (jumps := np.flatnonzero(steps > 1.5 * np.median(steps))).size:
        sheet.notes.append(
            f"{sheet.name} skips time in {len(jumps):,} place(s), first after {ids[order[jumps[0]]]!r}. "
            "Each row still counts as one step."
        )
    return replace(
        data, values=Stack.of(data.name, data.values.array()[order]), ids=ids[order].tolist(), times=times[order]
    )
