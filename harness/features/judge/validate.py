"""Check a judge against people: export a blind grading form, and import their grades."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...core import InputError, Sample, counted, digest, log, user_path
from ...files.table_formats import csv_text
from ...files.tables import read_table, unique_rows, yes_or_no
from ...files.writing import cannot_write, save_output
from ...runs.finding import open_runs
from ...runs.result import Result
from ...runs.run import Run
from ...storage.info import Validation
from ...storage.names import RunRef
from ..score.score import score


def export_sheet(
    judge_runs: Iterable[RunRef],
    out: str | Path,
    *,
    size: int = 200,
    seed: int = 0,
    results: str | Path = "results",
) -> int:
    """Write a CSV grading form with a random sample of the judged texts, for people to fill in.

    The form shows neither the model's name nor the judge's grades. Returns the number of texts.
    """
    runs, path = _open_judges(judge_runs, results), user_path(out)
    if path.exists():
        raise InputError(
            f"{path} exists already and may hold people's grades. Choose another name."
        )
    criteria = runs[0].task.prompt.criteria
    rows = {}
    for run in runs:
        photos = run.folder.read_photo_paths()
        for sample in (sample for sample in run.samples if not sample.fault):
            fields, images = sample.inputs.fields, sample.inputs.images
            shown = [fields["truth"], "\n".join(fields["notes"]), json.loads(fields["judged"])]
            files = "\n".join(str(photos.get(image.sha256, "")) for image in images)
            rows[_item_code(sample)] = [files, *shown, *[""] * len(criteria)]
    chosen = sorted(rows, key=lambda code: digest([seed, code]))[:size]
    table = [["item", "photo", "truth", "notes", "explanation", *criteria]]
    table.append(["", "", "", "", "Write yes or no for each question.", *criteria.values()])
    table += [[code, *rows[code]] for code in chosen]
    # Excel needs the byte-order mark to recognise UTF-8.
    save_output(path, csv_text(table).encode("utf-8-sig"))
    return len(chosen)


def validate_judge(
    judge_run: RunRef, sheets: Sequence[str | Path], *, results: str | Path = "results"
) -> Result:
    """Store people's grades with a judge's run, and score the judge against them.

    `sheets` holds one filled-in grading form for each person.
    """
    [run] = _open_judges([judge_run], results)
    samples = {_item_code(sample): sample.id for sample in run.samples}
    listed = [sheets] if isinstance(sheets, str | Path) else sheets
    files = [user_path(sheet) for sheet in listed]
    people = [_read_grading_form(file, samples, run.task.answer.fields) for file in files]
    try:
        run.folder.write_json_file("validation.json", Validation(people))
    except OSError as error:
        raise cannot_write(run.folder.path, error) from None
    return score(run.folder.path)


def _open_judges(names: Iterable[RunRef], results: str | Path) -> list[Run]:
    runs = open_runs(names, results)
    if other := next((run for run in runs if not run.judged), None):
        raise InputError(
            f"{other.name} is not a judge's run. Give the run that `harness judge` printed."
        )
    if any(run.task.prompt.criteria != runs[0].task.prompt.criteria for run in runs):
        raise InputError("These judges used different rubrics. Export a sheet for each.")
    return runs


def _item_code(sample: Sample) -> str:
    """A code for a judged text, which is the same for every judge and does not reveal the model.

    It starts with a letter, so that a spreadsheet does not read it as a number.
    """
    return "x" + digest([sample.tags["judged"], sample.id])[:10]


def _read_grading_form(
    path: Path, samples: dict[str, str], criteria: Sequence[str]
) -> dict[str, dict[str, bool]]:
    listed = (row for row in read_table(path, ["item", *criteria]) if row.cells["item"])
    rows = unique_rows(path, ((row.cells["item"].lower(), row) for row in listed), "item")
    grades: dict[str, dict[str, bool]] = {}
    for code, row in rows.items():
        for name in criteria:
            if (grade := yes_or_no(path, row, name)) is not None and code in samples:
                grades.setdefault(samples[code], {})[name] = grade
    if not grades:
        raise InputError(f"{path}: it grades none of this run's items. Fill in the exported sheet.")
    if others := len(rows.keys() - samples.keys()):
        log.warning(f"{path}: ignored {counted(others, 'item')} of other runs.")
    return grades
