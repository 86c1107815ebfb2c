"""Index a 7-million-row checklist, then open it. Usage: python -m perf.checklist"""

import sys
import tempfile
from pathlib import Path

from .measure import measure

ROWS = 7_000_000
HEADER = (
    "taxonID datasetID parentNameUsageID acceptedNameUsageID originalNameUsageID scientificName "
    "scientificNameAuthorship canonicalName genericName specificEpithet infraspecificEpithet "
    "taxonRank nameAccordingTo namePublishedIn taxonomicStatus nomenclaturalStatus taxonRemarks "
    "kingdom phylum class order family genus"
)
OPEN = """
import time
from pathlib import Path
from harness.checklists.index import Checklist
start = time.perf_counter()
usages = Checklist(Path("Taxon.tsv"), Path("index")).look_up("species", "{}")
assert usages and usages[0].accepted == "{}", usages
print(time.perf_counter() - start)
"""
LETTERS = str.maketrans("0123456789", "abcdeilmor")


def name(number):
    """Scattered, as in the real file, so that the index has real sorting to do."""
    digits = f"{number * 2_654_435_761 % 10**10:010}".translate(LETTERS)
    return f"G{digits[:5]}us", f"{digits[5:]}ensis"


def row(number):
    """In the GBIF backbone's 23 columns, with every other row a synonym of the one before."""
    (genus, epithet), synonym = name(number), number % 2
    status, accepted = (
        ("synonym", (number - 1) * 7919 % 99_999_989) if synonym else ("accepted", "")
    )
    return (
        f"{number * 7919 % 99_999_989}\t7ddf754f-d193-4cc9-b351-99906754a03b\t1\t{accepted}\t\t"
        f"{genus} {epithet} (Linnaeus, 1758)\t(Linnaeus, 1758)\t{genus} {epithet}"
        f"\t{genus}\t{epithet}\t\tspecies\t\tSyst. Nat. ed. 10, 1: {number}\t{status}\t\t"
        f"\tAnimalia\tArthropoda\tInsecta\tLepidoptera\tNoctuidae\t{genus}\n"
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "Taxon.tsv")).open("w") as file:
            file.write(HEADER.replace(" ", "\t") + "\n")
            file.writelines(map(row, range(ROWS)))
        command = [sys.executable, "-c", OPEN.format(*(" ".join(name(n)) for n in (5001, 5000)))]
        first, again = measure(command, folder), measure(command, folder)
        print(f"{ROWS:,} rows, {path.stat().st_size / 1e9:.1f} GB")
        print(f"Indexed in {first.seconds:.0f} s and {first.megabytes:.0f} MB")
        print(f"Opened and looked up in {1000 * float(again.output):.0f} ms")


if __name__ == "__main__":
    main()
