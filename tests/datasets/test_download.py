"""Fetching a benchmark with huggingface_hub, from a loopback stand-in."""

import json
import os
from pathlib import Path

import pytest

from tests.support.command import finish, start
from tests.support.hub import COMMIT, hub_routes
from tests.support.loopback import serving

REPOSITORY = "BGLab/TerraIncognita"
pytestmark = pytest.mark.server


def main_job(routes):
    with serving(routes) as url:
        hub = {"HF_ENDPOINT": url, "HF_HOME": "hub", "HF_HUB_CACHE": "hub", "HF_HUB_OFFLINE": "0"}
        arguments = ["eval", "--backend", "gpt-4o", "--task", "terraincognita", "--json"]
        return finish(start(*arguments, env=os.environ | hub))


@pytest.mark.slow
def test_without_data_the_benchmark_is_downloaded_and_its_revision_recorded(data):
    done = main_job(hub_routes(REPOSITORY, data.root))
    assert done.code == 0
    assert done.counts["answered"] == 12
    assert done.value("known/species/f1") == 1
    recorded = json.loads(Path(done.json["run"], "run.json").read_text())["spec"]["data"]
    assert recorded["source"] == REPOSITORY
    assert recorded["revision"] == COMMIT


def test_a_failed_download_says_how_to_use_data_and_half_of_one_is_never_scored(data, provider):
    for routes in ([], hub_routes(REPOSITORY, data.root, broken=[data.names[-1]]), []):
        main_job(routes).assert_refused(REPOSITORY, "--data PATH")
    assert not provider.arrivals
