"""Which photos count as one event."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest

import harness
from tests.support.field import DEER, FOX, labelled, photos
from tests.support.layouts import write_table
from tests.support.sheets import timed_photo

NOON = datetime(2026, 5, 13, 12)
TWO_VISITS = [NOON + timedelta(hours=3 * (n // 20), seconds=n) for n in range(40)]


def clusters(data="mine"):
    return harness.evaluate("gpt-4o", data=data).records()["cluster"].nunique()


@pytest.mark.parametrize("heading", ["station", "camera_id", "deploymentID", "site", "location"])
def test_each_station_has_its_own_bursts(heading, provider):
    labelled(f"label {heading} burst", [["fox", n // 4, n // 2 % 2 + 1] for n in range(40)])
    assert clusters() == 20


def test_without_a_station_a_folder_has_its_own_unless_it_is_named_for_the_label(provider):
    rows = [[f"{s}/{label}/{s}.jpg", label, 1] for s in "ABC" for label in ("fox", "empty")]
    write_table(
        photos("mine", *(row[0] for row in rows)) / "labels.csv", ["file", "label", "burst"], rows
    )
    assert clusters() == 3


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p"])
def test_frames_of_one_visit_are_one_event(form, provider):
    rows = [
        [f"{n}.jpg", "A", f"{t:{form}}", ["fox", "empty"][n % 2]] for n, t in enumerate(TWO_VISITS)
    ]
    write_table(Path("mine/t.csv"), ["File", "RelativePath", "DateTime", "img_species"], rows)
    photos("mine", *(f"A/{n}.jpg" for n in range(40)))
    provider.script = lambda asked: "fox (95%)"
    result = harness.evaluate("gpt-4o", data="mine", factors={"confidence": "stated"})
    assert result.metrics["accuracy"].clusters == 2
    assert (
        "worth 2 independent"
        in harness.threshold(result, precision=0.3)["ranks"]["class"]["reason"]
    )


def test_a_spreadsheet_may_have_saved_the_times_as_numbers(provider):
    labelled("label station time", [["fox", "A", 46155.5 + n // 3 + n / 1000] for n in range(6)])
    assert clusters() == 2


def test_a_cameras_times_that_cannot_be_read_are_refused():
    labelled("label station time", [["fox", "A", "1 Mai 2024 10h00"]] * 2)
    with pytest.raises(harness.InputError, match="row 2: the time '1 Mai 2024 10h00'"):
        harness.check(data="mine")


def test_the_date_and_the_time_may_have_a_column_each(provider):
    labelled(
        "label station date time", [["fox", "A", f"{t:%d-%b-%Y}", f"{t:%X}"] for t in TWO_VISITS]
    )
    assert clusters() == 2


def test_with_no_table_the_photos_own_times_tell(provider):
    for number, time in enumerate(TWO_VISITS):
        timed_photo(f"mine/{['fox', 'deer'][number // 30]}/{number}.jpg", number, time)
    assert clusters() == 3


def test_a_museums_specimens_are_no_event(provider):
    labelled("label catalogNumber", [["moth", n] for n in range(6)])
    for number in range(6):
        timed_photo(f"mine/{number}.jpg", number, TWO_VISITS[number])
    assert clusters() == 6


def test_a_few_photos_close_in_time_leave_the_species_as_the_cluster(provider):
    times = [NOON, *(NOON + timedelta(days=n) for n in range(9))]
    labelled("scientificName timestamp", [[[FOX, DEER][n // 5][3], t] for n, t in enumerate(times)])
    assert clusters() == 2
