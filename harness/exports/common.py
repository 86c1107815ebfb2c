"""The common table: an export's records with each cell under its role, whatever the tool."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from ..core import InputError, unknown_name, warn_of_input
from ..files.tables import Row, column_key
from ..images.downloads import without_query
from ..taxa.empty_photos import means_empty
from ..taxa.ranks import RANKS
from .export import Cells, Export
from .reviews import is_unreviewed
from .roles import (
    CLASS_ROLES,
    NAME_ROLES,
    NO_LABEL,
    NO_OR_BLANK,
    ROLES,
    SAVED_AS,
    UNREVIEWED,
    further_species,
    read_roles,
)

_BLANK_ROW = dict.fromkeys([*ROLES, SAVED_AS, UNREVIEWED], "")
_NEXT_SUFFIX = {"1": "2", "a": "b"}
_MACHINE_HEADING = re.compile(r"pred|suggest|machine|model|auto|^(?:ai|cv|ml)")
_REPEATABLE_ROLES = (*RANKS, "scientificName", "specificEpithet", "label", "vernacularName")


class CommonTable:
    """An export whose columns have been matched to roles. `chosen` is the user's --column."""

    def __init__(self, export: Export, chosen: Mapping[str, str]) -> None:
        self.export, self._chosen = export, read_roles(chosen)
        self._by_key = {column_key(h.removeprefix("dwc:")): h for h in reversed(export.headings)}
        for key, heading in list(self._by_key.items()):
            # Beside Species2 or SpeciesB, the first species may be Species1 or SpeciesA.
            if key[-1:] in _NEXT_SUFFIX and key[:-1] + _NEXT_SUFFIX[key[-1]] in self._by_key:
                self._by_key.setdefault(key[:-1], heading)
        for role, heading in self._chosen.items():
            if not self._present([heading]):
                raise unknown_name(f"--column {role}", "column", heading, export.headings)
        self._sources = {role: found for role in ROLES if (found := self._headings_for(role))}
        if not self._sources.keys() & {*NAME_ROLES, *CLASS_ROLES, "reply"}:
            self._sources |= self._custom_species_column()

    @cached_property
    def columns(self) -> dict[str, str]:
        """The heading in use for each role that has one."""
        return {role: ", ".join(headings) for role, headings in self._sources.items()}

    def is_chosen(self, role: str) -> bool:
        """Whether the user has named this role's column with --column."""
        return role in self._chosen

    def rows(self) -> Iterator[Row]:
        """Yield rows whose `cells` have every role, and whose `others` have the rest of the record.

        A record that names a second species, in a column such as Species2, gives a second row.
        """
        sources, derive = self._sources, self.export.derive
        single = [(role, found[0]) for role, found in sources.items() if not ROLES[role].no_value]
        several = [
            (role, found, no_value)
            for role, found in sources.items()
            if (no_value := ROLES[role].no_value)
        ]
        hidden = {heading for role, heading in single if role in ("file", "split", *RANKS)}
        further = self._further_labels()
        may_be_unreviewed = "identifiedBy" in sources or "classificationMethod" in sources
        links = sources.get("link", ())
        for number, record, _ in (row for row in self.export.records if row.cells):
            cells = _BLANK_ROW | {role: record.get(heading, "") for role, heading in single}
            for role, headings, no_value in several:
                given = (record.get(heading, "") for heading in headings)
                cells[role] = next((cell for cell in given if not no_value.fullmatch(cell)), "")
            if may_be_unreviewed and is_unreviewed(cells):
                cells[UNREVIEWED] = "yes"
            if derive:
                derived = derive(record | cells).items()
                cells |= {role: cell for role, cell in derived if role not in self._chosen}
            if any(cells.values()):
                others = {h: cell for h, cell in record.items() if h not in hidden}
                others |= {h: without_query(others[h]) for h in links if h in others}
                yield Row(number, cells, others)
                for columns in further:
                    if names := _names_in(record, columns):
                        unlabelled = cells | NO_LABEL | {"identificationQualifier": ""}
                        yield Row(number, unlabelled | names, others)

    def headings_like(self, role: str) -> list[str]:
        """Every heading that could have this role, whether or not it is the one in use."""
        found = self._present([role, *ROLES[role].headings])
        return list(dict.fromkeys(found + self._species_columns() if role == "species" else found))

    def no_labels(self) -> InputError:
        """The error for a table in which no column is known to hold labels."""
        return InputError(
            f"{self.export.source} gives no labels. Add a column called scientificName or label, "
            "or say which holds them with --column scientificName=NAME or --column label=NAME. "
            f"It has: {', '.join(self.export.headings[:40])}. To name unlabelled photos, use "
            "`harness identify`."
        )

    def _further_labels(self) -> list[dict[str, str]]:
        """For each further species (Species2, Species3, ...), map its roles to their headings."""
        main = next((role for role in CLASS_ROLES if role in self._sources), None)
        used = {heading for headings in self._sources.values() for heading in headings}
        role_of = {}
        for role in _REPEATABLE_ROLES:
            for heading in (role, *ROLES[role].headings, *self._sources.get(role, ())):
                role_of[column_key(heading).replace("species1", "species")] = role
        groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for heading in self._by_key.values():
            stem, repeat = further_species(heading) or ("", "")
            if heading not in used and stem in role_of and stem != "category":
                groups[repeat][role_of[stem]] = heading
        for name, columns in groups.items():
            if main and len(columns) == 1 and not columns.keys() & self._sources.keys():
                [heading] = columns.values()
                groups[name] = {main: heading}
        return list(groups.values())

    def _headings_for(self, role: str) -> list[str]:
        if role in self._chosen:
            return self._present([self._chosen[role]])
        if self.export.roles.get(role) == "":
            return []
        usual = self._present([self.export.roles.get(role, ""), role, *ROLES[role].headings])
        if pattern := ROLES[role].heading_pattern:
            usual += [h for key, h in self._by_key.items() if re.fullmatch(pattern, key)]
        # A column that the user chose for labels or photos gets no second such role.
        rivals = (*NAME_ROLES, *CLASS_ROLES, "file")
        taken = self._present([h for other, h in self._chosen.items() if other in rivals])
        free = [heading for heading in dict.fromkeys(usual) if heading not in taken]
        return free if ROLES[role].no_value else free[:1]

    def _present(self, headings: list[str]) -> list[str]:
        """Find which of these headings the export has, and return them in its own spelling."""
        keys = dict.fromkeys(column_key(heading.removeprefix("dwc:")) for heading in headings)
        return [self._by_key[key] for key in keys if key and key in self._by_key]

    def _species_columns(self) -> list[str]:
        """Find headings that end in "species", as users of Timelapse name such columns."""
        return [
            heading
            for key, heading in self._by_key.items()
            if re.search("species(name)?$", key)
            and not (further_species(heading) or _MACHINE_HEADING.search(key))
            and not re.match("sub|sensitive|(n|num|no|numberof|is)species", key)
        ]

    def _custom_species_column(self) -> dict[str, list[str]]:
        if not (found := self._species_columns()):
            return {}
        if len(found) == 1:
            warn_of_input(
                f"{self.export.source}: taking the labels from the column {found[0]}. For "
                "another, pass --column label=NAME."
            )
        return {"species": found[:1]}


def _names_in(record: Cells, columns: Mapping[str, str]) -> dict[str, str]:
    """Read a further species' cells by role, leaving out those that are blank or say "none"."""
    cells = {role: record.get(heading, "") for role, heading in columns.items()}
    return {
        r: cell
        for r, cell in cells.items()
        if not (NO_OR_BLANK.fullmatch(cell) or means_empty(cell))
    }
