"""BioInteract as yes/no questions: does a model see who does what to whom?"""

from functools import cache

from ...core import Scored
from ...datasets.dataset import Item, LoadContext, Loader
from ...parsing.yes_no import YES_NO
from ...scoring.metric import Metric, Preset, ScoreChart
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.statistics import Change, Share, Statistic
from .relations import REVERSAL_OF, REVERSED_VARIANTS, TRUE_WORDINGS
from .sightings import SPLIT, Interactions, Subset

_PARAPHRASE_OF = {"active": "passive", "reverse": "passive_reverse"}


def load_biointeract(
    context: LoadContext, *, subset: Subset = "benchmark", relations: str | None = None
) -> list[Item]:
    """Load BioInteract as yes/no questions, one for each photo and wording of its triplet.

    `--limit` counts photos, and the cluster is the triplet. Options:

    - `subset`: `benchmark` uses only the triplets of BioInteract100.csv, if that file is present.
      `all` uses every row.
    - `relations`: a table of phrasings that add to or replace the built-in relations. The default
      is a relations.csv beside the data.
    """
    data = Interactions(context, subset, relations)
    named = {f"{s.photo} {s.triplet}": s for s in data.sightings}
    ids = ((id, id.rpartition(" (")[0]) for id in context.kept)
    chosen = context.choose(((SPLIT, name) for name in named), ids)
    sightings = {name: named[name] for _, name in sorted(chosen)}
    photos = {name: (source,) for name, source in data.photos(sightings.values()).items()}
    # Made once and shared, since the whole data set has nearly two million items.
    clusters = {sighting.triplet: str(sighting.triplet) for sighting in sightings.values()}
    fields = {
        triplet: {
            variant: {"statement": said} for variant, said in data.statements(triplet).items()
        }
        for triplet in clusters
    }
    tags = cache(lambda wording, relation: {"wording": wording, "relation": relation})
    yes, no = {"verdict": "yes"}, {"verdict": "no"}
    return [
        Item(
            f"{name} ({variant})",
            photos[sighting.photo],
            no if variant in REVERSED_VARIANTS else yes,
            SPLIT,
            specimen=name,
            cluster=clusters[sighting.triplet],
            fields=asked,
            tags=tags(variant, sighting.triplet.relation),
        )
        for name, sighting in sightings.items()
        for variant, asked in fields[sighting.triplet].items()
    ]


def interaction_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score yes/no answers about who does what to whom. An unreadable answer is wrong.

    - `direction/pair_accuracy`: the share of (statement, reversal) pairs with Yes to the statement
      and No to its reversal. Always Yes, always No and matching on names score 0, and a fair coin
      0.25.
    - `direction/yes_gap`: the rate of Yes to statements minus the rate of Yes to their reversals.
    - `paraphrase/both_correct`: the share of active sentences, true or reversed, that are answered
      correctly together with their passive form.
    - `paraphrase/kappa`: Cohen's kappa between the answers to those active and passive sentences.
    - `yes_rate`: the share of all answers that are Yes.
    - `WORDING/accuracy`: the share of correct answers for one wording. `active`, `passive`,
      `source`, `target` and `no_relation` are true of the photo, and `reverse` and
      `passive_reverse` are false.
    - `relation/RELATION/accuracy`, `relation/RELATION/pair_accuracy`: accuracy and pair accuracy
      within one relation.
    """
    true, reversed_ = _pairs(scored, REVERSAL_OF)
    active, passive = _pairs(scored, _PARAPHRASE_OF)
    scores: dict[str, Statistic] = {
        "direction/pair_accuracy": _both_right(true, reversed_),
        "direction/yes_gap": Change(true.share(_says_yes), reversed_.share(_says_yes)),
        "paraphrase/both_correct": _both_right(active, passive),
        "paraphrase/kappa": active.kappa(map(_yes_or_no, active), map(_yes_or_no, passive)),
        "yes_rate": scored.share(_says_yes),
    }
    for wording in (*TRUE_WORDINGS, *REVERSAL_OF.values()):
        scores[f"{wording}/accuracy"] = _with_wording(scored, wording).share(_is_right)
    for relation, rows in scored.by(lambda row: row.sample.tags["relation"]).items():
        scores[f"relation/{relation}/accuracy"] = rows.share(_is_right)
        scores[f"relation/{relation}/pair_accuracy"] = _both_right(*_pairs(rows, REVERSAL_OF))
    return scores


def _with_wording(scored: ScoredSamples, *wordings: str) -> ScoredSamples:
    return scored.where(lambda row: row.sample.tags["wording"] in wordings)


def _pairs(
    scored: ScoredSamples, partner_of: dict[str, str]
) -> tuple[ScoredSamples, ScoredSamples]:
    """Line up the questions in each wording with those in its partner wording, photo by photo."""

    def pair(row: Scored) -> tuple[str, str]:
        wording = row.sample.tags["wording"]
        sighting = row.sample.id.rpartition(f" ({wording})")[0]
        return sighting, partner_of.get(wording, wording)

    return _with_wording(scored, *partner_of).matched(
        _with_wording(scored, *partner_of.values()), pair
    )


def _both_right(first: ScoredSamples, second: ScoredSamples) -> Share:
    hits = [_is_right(a) and _is_right(b) for a, b in zip(first, second, strict=True)]
    return Share(hits, first.clusters)


def _yes_or_no(row: Scored) -> str | None:
    answer: str | None = row.answer.fields["verdict"].value
    return answer


def _says_yes(row: Scored) -> bool:
    return _yes_or_no(row) == "yes"


def _is_right(row: Scored) -> bool:
    return bool(_yes_or_no(row) == row.sample.target["verdict"])


_TERMS = {
    "direction/pair_accuracy": Term(
        "Pair accuracy",
        "Yes to a statement and No to its reversal. A coin gets 0.25, always Yes 0.",
    ),
    "direction/yes_gap": Term(
        "Yes gap", "How much more often Yes is said to a statement than to its reversal."
    ),
    "paraphrase/both_correct": Term(
        "Both wordings right",
        "The share of statements answered rightly in the active and the passive.",
    ),
    "paraphrase/kappa": Term(
        "Paraphrase kappa",
        "Agreement between the active and the passive beyond chance. Blind is 0.",
    ),
    "yes_rate": Term("Yes rate", "The share of all questions that get Yes."),
    "{wording}/accuracy": Term(
        "Accuracy ({wording})", "The share of these questions that are answered rightly."
    ),
    "relation/{relation}/accuracy": Term(
        "Accuracy ({relation})", "The share of these questions that are answered rightly."
    ),
    "relation/{relation}/pair_accuracy": Term(
        "Pair accuracy ({relation})",
        "Yes to a statement and No to its reversal. A coin gets 0.25, always Yes 0.",
    ),
}
DIRECTION_CHART = ScoreChart(
    "Direction and consistency",
    "Pair accuracy is 0 for a model that ignores direction, and 0.25 for a coin.",
    ("direction/", "paraphrase/", "consistency/"),
)
_TRUE = {wording: ("True statements", wording.replace("_", " ")) for wording in TRUE_WORDINGS}
_FALSE = {reversal: ("Reversed", wording) for wording, reversal in REVERSAL_OF.items()}
_BY_VARIANT = Preset(
    "biointeract",
    [
        {f"{wording}/accuracy": heading for wording, heading in (_TRUE | _FALSE).items()}
        | {"direction/pair_accuracy": ("", "Pair accuracy")},
        {f"{wording}/ap": heading for wording, heading in _TRUE.items()} | {"ap": ("", "Mean")},
    ],
    "By the wording of the statement: accuracy for questions, and AP@50 for retrieval.",
)
PARTS = [
    _BY_VARIANT,
    Loader("biointeract", load_biointeract),
    Metric(
        "interactions",
        interaction_metrics,
        _TERMS,
        reads=(YES_NO.kind,),
        labels=("verdict",),
        tags=("wording", "relation"),
        chart=DIRECTION_CHART,
    ),
]
