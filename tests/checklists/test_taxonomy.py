"""--taxonomy"""

import csv
import hashlib
import shutil
import zipfile
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.specimens import SHARED, Specimens, lines, needs_shared, photo_number

COLUMNS = "taxonID parentNameUsageID acceptedNameUsageID taxonomicStatus taxonRank scientificName"
CHECKLIST = """\
1|||accepted|order|Lepidoptera
2|1||accepted|family|Nymphalidae Rafinesque, 1815
3|2||accepted|tribe|Nymphalini
4|3||accepted|genus|Aglais Dalman, 1816
5|4||accepted|species|Aglais io (Linnaeus, 1758)
6||5|synonym|species|Inachis io (Linnaeus, 1758)
7|4||accepted|species|Aglais (Aglais) urticae "L.", 1758
8|1||accepted|family|Erebidae
9||8|synonym|family|Arctiidae
10|8||accepted|genus|Arctia
11|10||accepted|species|Arctia caja
12||5|ambiguous synonym|species|Papilio dubius Smith
13||11|ambiguous synonym|species|Papilio dubius Jones
14||7|misapplied|species|Aglais milberti auct.
15|10||accepted|species|Arctia raja
"""
PEACOCK = ("Lepidoptera", "Nymphalidae", "Aglais", "io")
TIGER = ("Lepidoptera", "Erebidae", "Arctia", "caja")


@pytest.fixture(autouse=True)
def checklist(provider):
    header = "\t".join(f"dwc:{name}" for name in COLUMNS.split())
    Path("Taxon.tsv").write_text(f"{header}\n{CHECKLIST}".replace("|", "\t"))


@pytest.fixture
def scored(tmp_path, provider):
    def scored(pairs, *flags, taxonomy="Taxon.tsv"):
        shutil.rmtree(tmp_path / "d", ignore_errors=True)
        data = Specimens(tmp_path / "d", [truth for truth, _ in pairs], [], 1)
        provider.script = lambda asked: lines(pairs[photo_number(asked)][1])
        period = hashlib.sha256(repr(pairs).encode()).hexdigest()[:8]
        return evaluate(
            data, "--period", period, *(["--taxonomy", taxonomy] if taxonomy else []), *flags
        )

    return scored


def column(done, name):
    return list(harness.score(done.json["run"]).records()[name].fillna(""))


def test_synonyms_are_resolved_in_truth_and_answer_and_recorded(scored):
    old = (*PEACOCK[:2], "Inachis", "io")
    pairs = [
        (PEACOCK, old),
        (old, PEACOCK),
        (TIGER, ("Lepidoptera", "Arctiidae", *TIGER[2:])),
        (old, (*old[:3], "")),
    ]
    plain, done = scored(pairs, taxonomy=None), scored(pairs)
    assert plain.value("known/species/accuracy") == 1 / 4
    assert [done.value(f"known/{rank}/accuracy") for rank in ("family", "genus", "species")] == [
        1,
        1,
        3 / 4,
    ]
    assert done.value("paper/known/genus/f1") == plain.value("paper/known/genus/f1")
    assert (
        done.json["taxonomy"]["sha256"]
        == hashlib.sha256(Path("Taxon.tsv").read_bytes()).hexdigest()
    )
    assert column(done, "resolved")[0] == "answer Inachis -> Aglais; answer Inachis io -> Aglais io"
    Path("Taxon.tsv").unlink()
    shutil.rmtree("cache")
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]


def test_homonyms_are_told_apart_by_lineage_or_left_alone_and_listed(scored):
    families = ["Nymphalidae", "Erebidae", "Pieridae"]
    done = scored([(PEACOCK, ("Lepidoptera", family, "Papilio", "dubius")) for family in families])
    assert column(done, "species_answer") == ["Aglais io", "Arctia caja", "Papilio dubius"]
    assert "in doubt 1 name: Papilio dubius" in done.err


def test_invented_names_and_contradictions(scored):
    answers = [
        PEACOCK,
        (*PEACOCK[:3], "milberti"),
        (*TIGER[:2], *PEACOCK[2:]),
        (*PEACOCK[:3], "Arctia caja"),
    ]
    done = scored([(PEACOCK, answer) for answer in answers])
    assert [done.value(f"names/{rank}/absent_rate") for rank in ("genus", "species")] == [0, 1 / 4]
    assert done.value("names/contradiction_rate") == 2 / 4


def test_each_run_keeps_its_own_contradictions_when_compared(scored):
    wrong = (*TIGER[:2], *PEACOCK[2:])
    old, new = (scored([(PEACOCK, answer)] * 4).json["run"] for answer in (wrong, PEACOCK))
    assert harness.compare(old, new)["differences"]["names/contradiction_rate"]["value"] == -1
    assert harness.drift(old, new)["changes"]["names/contradiction_rate"]["model"]["value"] == -1


def test_spelling_is_mended_only_on_request_and_never_between_valid_names(scored):
    newcomer = (*PEACOCK[:3], "urtica")  # In the labels, though not in the checklist.
    pairs = [
        (PEACOCK, (*PEACOCK[:3], "ioo")),
        (TIGER, (*TIGER[:3], "raja")),
        (TIGER, (*TIGER[:3], "naja")),
        (newcomer, newcomer),
        (PEACOCK, newcomer),
    ]
    assert column(scored(pairs), "species_answer")[0] == "Aglais ioo"
    mended = column(scored(pairs, "--fix-spelling"), "species_answer")
    assert mended == ["Aglais io", "Arctia raja", "Arctia naja", "Aglais urtica", "Aglais urtica"]


def test_a_headerless_archive_and_a_plain_table(scored):
    terms = "".join(
        f'<field index="{n}" term="http://x/{t}"/>' for n, t in enumerate(COLUMNS.split())
    )
    with zipfile.ZipFile("backbone.zip", "w") as archive:
        archive.writestr("backbone/Taxon.tsv", CHECKLIST.replace("|", "\t"))
        archive.writestr(
            "backbone/meta.xml", f'<archive xmlns="http://x"><core>{terms}</core></archive>'
        )
    Path("pairs.csv").write_text(
        "My list\nSynonym;Accepted name\nInachis io L.;Aglais io\n", "utf-16"
    )
    for file in ("backbone.zip", "pairs.csv"):
        done = scored([(PEACOCK, (*PEACOCK[:2], "Inachis", "io"))], taxonomy=file)
        assert done.value("known/species/f1") == done.value("known/genus/f1") == 1
    assert done.value("names/species/absent_rate") is None


def test_a_checklist_is_indexed_once_and_again_when_it_changes(scored):
    pairs = [(PEACOCK, (*PEACOCK[:2], "Inachis", "io"))]
    assert ["Indexing" in scored(pairs).err for _ in range(2)] == [True, False]
    Path("Taxon.tsv").write_text(Path("Taxon.tsv").read_text().replace("Inachis", "Inachos"))
    assert scored(pairs).value("known/species/f1") == 0


def test_a_file_that_is_no_checklist_is_refused_before_asking(scored, provider):
    Path("notes.csv").write_text("a,b\n1,2\n")
    Path("cut.zip").write_bytes(b"PK\x03\x04")
    for file, words in {
        "gone.tsv": "cannot be read",
        "notes.csv": "name, accepted",
        "cut.zip": "Darwin Core",
    }.items():
        scored([(PEACOCK, PEACOCK)], taxonomy=file).assert_refused(file, words)
    scored([(PEACOCK, PEACOCK)], "--fix-spelling", taxonomy=None).assert_refused("--taxonomy")
    assert not provider.arrivals


@pytest.mark.slow
@needs_shared
def test_real_synonyms_earn_credit(scored):
    folder = SHARED / "data/taxonomy"
    apes = [
        ("Pan troglodytes", "Simia troglodytes"),
        ("Pongo abelii", "Simia gigantica"),
        ("Gorilla beringei", "Gorilla manyema"),
    ]
    cases = {"dwca_gbif_backbone/Taxon.tsv": [("Primates", "Hominidae", *pair) for pair in apes]}
    for file, accepted in (
        ("moth_synonyms_gbif.csv", "gbif_accepted"),
        ("insect_synonyms_ncbi.csv", "ncbi_name"),
    ):
        with (folder / file).open(encoding="utf-8") as table:
            rows = [r for r in csv.DictReader(table) if r.get("name_class", "synonym") == "synonym"]
        pairs = [(r["order"], r["family"], r[accepted], r["name"]) for r in rows]
        cases[file] = [p for p in pairs if p[2].count(" ") == p[3].count(" ") == 1][:130]
    for file, rows in cases.items():
        done = scored(
            [tuple((*r[:2], *name.split()) for name in r[2:]) for r in rows], taxonomy=folder / file
        )
        assert done.value("known/species/accuracy") == done.value("known/genus/accuracy") == 1, file
    listed = [(PEACOCK, PEACOCK), (PEACOCK, (*PEACOCK[:3], "inventa"))]
    for file, absent in (
        ("inat21_animals_plants.csv", 0.5),
        ("dwca_catalogue_of_life/Taxon.tsv", 1),
    ):
        assert scored(listed, taxonomy=folder / file).value("names/species/absent_rate") == absent


def test_a_table_of_synonyms_does_not_rewrite_a_homonym_from_another_family(scored):
    Path("pairs.csv").write_text("name,accepted,family\nLibellula cyanea,Aeshna cyanea,Aeshnidae\n")
    skimmer, hawker = ("Odonata", "Libellulidae", "Libellula"), ("Odonata", "Aeshnidae", "Aeshna")
    done = scored([((*skimmer, "cyanea"), (*hawker, "cyanea"))], taxonomy="pairs.csv")
    assert done.value("known/species/accuracy") == 0
    assert "Libellula cyanea" in done.err


def test_a_checklist_saved_by_a_spreadsheet(scored):
    header, *rows = (
        Path("Taxon.tsv").read_text().replace('"', "").replace(" io", "\xa0io").splitlines()
    )
    quoted = ('"' + row.replace("\t", '"\t"') + '"' for row in [header.upper(), *rows])
    Path("saved.tsv").write_text("\n \n".join(quoted), "utf-8")
    done = scored([(PEACOCK, (*PEACOCK[:2], "Inachis", "io"))], taxonomy="saved.tsv")
    assert done.value("known/species/f1") == 1


def test_runs_scored_against_different_checklists_are_not_compared(scored):
    pairs = [(PEACOCK, PEACOCK)]
    runs = [scored(pairs), scored(pairs, "--set", "persona=none", taxonomy=None)]
    run("compare", *(done.json["run"] for done in runs)).assert_refused("--taxonomy")


ARMYWORM = ("Lepidoptera", "Noctuidae", "Spodoptera", "exigua")


@pytest.mark.parametrize(
    ("table", "rank"),
    [
        ("name,accepted\nLaphygma,Spodoptera", "genus"),
        ("name,accepted,rank\nLaphygma,Spodoptera,Gen.", "genus"),
        ("name,accepted,rank\nLaphygma exigua,Spodoptera exigua,sp.", "species"),
    ],
)
def test_a_synonyms_rank_may_be_left_out_or_shortened(scored, table, rank):
    Path("pairs.csv").write_text(table)
    done = scored([(ARMYWORM, (*ARMYWORM[:2], "Laphygma", "exigua"))], taxonomy="pairs.csv")
    assert done.value(f"known/{rank}/accuracy") == 1


def test_synonyms_that_cannot_be_used_are_named_every_time(scored):
    Path("pairs.csv").write_text(
        "name,accepted,rank\nLaphygma,Spodoptera,\nProdeniini,Caradrinini,tribe\n"
    )
    for _ in range(2):
        done = scored([(ARMYWORM, ARMYWORM)], taxonomy="pairs.csv")
        assert "Left out 1 row" in done.err
        assert "Prodeniini (row 3)" in done.err


def test_hybrids_and_apostrophes_in_a_darwin_core_checklist(scored):
    with Path("Taxon.tsv").open("a", encoding="utf-8") as table:
        table.write("16\t\t11\tsynonym\tspecies\tArctia d’orbignyi Smith\n")
        table.write("17\t\t11\tsynonym\tspecies\tArctia x media Jones\n")
        table.write("18\t\t11\tsynonym\tspecies\tArctia raja × A. flavia\n")
    said = [(TIGER, (*TIGER[:3], epithet)) for epithet in ("d'orbignyi", "× media", "raja")]
    assert column(scored(said), "species_answer") == ["Arctia caja", "Arctia caja", "Arctia raja"]


OLD_PEACOCK = [(PEACOCK, (*PEACOCK[:2], "Inachis", "io"))]


@pytest.mark.parametrize("status", ["bare name", "doubtful"])
def test_a_bare_or_doubtful_name_does_not_outrank_its_synonym(status, scored):
    with Path("Taxon.tsv").open("a") as file:
        file.write(f"99\t\t\t{status}\tspecies\tInachis io Smith\n")
    assert scored(OLD_PEACOCK).value("known/species/accuracy") == 1


def test_the_core_of_an_archive_is_the_file_that_it_says(scored):
    meta = "<archive><core><files><location>names.csv</location></files></core></archive>"
    with zipfile.ZipFile("inat.zip", "w") as archive:
        archive.writestr("meta.xml", meta)
        archive.write("Taxon.tsv", "names.csv")
    assert scored(OLD_PEACOCK, taxonomy="inat.zip").value("known/species/accuracy") == 1
    shutil.unpack_archive("inat.zip", "inat")
    assert scored(OLD_PEACOCK, taxonomy="inat").value("known/species/accuracy") == 1


def test_the_catalogue_of_lifes_own_format_is_read(scored):
    rows = ["col:ID|col:parentID|col:status|col:scientificName|col:rank"]
    rows += ["A||accepted|Aglais|genus", "B|A|accepted|Aglais io|species"]
    rows += ["C|B|synonym|Inachis io|species", "D||bare name|Inachis io|species"]
    with zipfile.ZipFile("coldp.zip", "w") as archive:
        archive.writestr("NameUsage.tsv", "\n".join(rows).replace("|", "\t"))
    assert scored(OLD_PEACOCK, taxonomy="coldp.zip").value("known/species/accuracy") == 1
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("Media.tsv", "")
    scored(OLD_PEACOCK, taxonomy="other.zip").assert_refused("Darwin Core Archive")
