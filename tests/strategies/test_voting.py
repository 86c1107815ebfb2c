"""Draws vote on what was meant."""

from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.core import Answer, Field, Record
from harness.parsing.yes_no import YES_NO
from harness.strategies.voting import combine_draws
from tests.support.every_task import lay_out
from tests.support.layouts import write_photo
from tests.support.specimens import Specimens, lines

ONE_BY_ONE = {"concurrency": 1, "temperature": 1}


def in_turn(replies):
    """A model that gives each photo these replies, one after another."""
    turns = defaultdict(lambda: cycle(replies))
    return lambda asked: next(turns[asked.photos[0]])


@pytest.mark.parametrize(
    ("replies", "winner", "share"),
    [
        (["cat", "dog", "Dog", "dog.", "It is a dog"], "dog", 0.8),
        (["zebra", "lion", "otter", "dog", "A dog"], "dog", 0.4),
        (["zebra", "Zebra.", "dog"], "-1", 2 / 3),
        (["cat or dog", "cat or dog", "dog"], "dog", 1 / 3),
    ],
)
def test_classes_are_matched_before_the_vote(provider, replies, winner, share):
    write_photo(Path("pets/dog/1.jpg"), 1)
    write_photo(Path("pets/cat/2.jpg"), 2)
    provider.script = in_turn(replies)
    records = harness.evaluate("gpt-4o", data="pets", draws=len(replies), **ONE_BY_ONE).records()
    assert list(records["class_answer"]) == [winner] * 2
    assert list(records["class_confidence"]) == [share] * 2


def test_synonyms_are_resolved_before_the_vote(tmp_path, provider):
    above = ("Lepidoptera", "Nymphalidae")
    data = Specimens(tmp_path / "data", [(*above, "Aglais", "io")], [], photos_each=1)
    names = ["Vanessa cardui"] * 3 + ["Inachis io", "Aglais io"] * 2
    provider.script = in_turn([lines((*above, *name.split())) for name in names])
    Path("synonyms.csv").write_text("name,accepted\nInachis io,Aglais io\n")
    result = harness.evaluate("gpt-4o", data.task, data=data.root, draws=7, **ONE_BY_ONE)
    assert result.records()["species_answer"].item() == "Vanessa cardui"
    [record] = harness.score(result.run, taxonomy="synonyms.csv").records().itertuples()
    assert record.species_answer == "Aglais io"
    assert record.species_confidence == 4 / 7
    assert harness.score(result.run).metrics["known/species/accuracy"].value == 1


def test_each_criterion_of_a_judge_has_its_own_vote(provider):
    lay_out("terraincognita")
    provider.script = lambda asked: "Order: Diptera"
    given = {"data": "terraincognita", "factors": {"explain": "on"}, "limit": 1}
    run = harness.evaluate("gpt-4o", "terraincognita", **given).run
    grades = [("yes", "no"), ("yes", "yes"), ("no", "yes")]
    provider.script = in_turn([f"diagnostic: {a}\ninvented: {b}" for a, b in grades])
    scores = harness.judge(run, "gpt-4o", draws=3, **ONE_BY_ONE).metrics
    assert scores["judge/diagnostic/rate"].value == scores["judge/invented/rate"].value == 1


@given(st.lists(st.sampled_from(["yes", "no", None]), min_size=2, max_size=9))
def test_the_commonest_readable_draw_wins_and_of_equals_the_first(said):
    fields = [Field("answered", one) if one else Field("invalid") for one in said]
    draws = (Record(None, (), (), Answer({"verdict": field})) for field in fields)
    [record] = combine_draws(draws, len(said), YES_NO)
    votes = Counter(filter(None, said))
    winner = next((one for one in said if one and votes[one] == max(votes.values())), None)
    assert record.result.fields["verdict"].value == winner
    assert record.result.fields["verdict"].confidence == (winner and votes[winner] / len(said))
