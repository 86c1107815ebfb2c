"""Choose how a run's names are resolved: by a checklist file, by GBIF, or not at all."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from ..catalog.task import Task
from ..checklists.gbif import NameService, name_service
from ..checklists.index import Checklist, content_digest
from ..checklists.matching import Matches, MatchResolver
from ..checklists.reading import core_file_in
from ..checklists.resolver import Excerpt, Resolver
from ..core import InputError, clean_text, user_path
from ..storage.folder import TAXONOMY_CHOICE, RunFolder
from ..taxa.ranks import GROUPING_RANKS

AnyResolver = Resolver | MatchResolver
AS_WRITTEN = "names as written"
"""The note on scores whose names have not all been looked up in GBIF."""
NONE, GBIF = "none", "gbif"
"""The values of --taxonomy that are keywords, and not files."""


class _Choice(Struct):
    """The contents of taxonomy-choice.json: "none", or the absolute path of a checklist."""

    taxonomy: str
    format: int = 1


def checklist_file(taxonomy: str | Path | None) -> Path | None:
    """The file that --taxonomy names, if any. For an unpacked archive, its core file."""
    if taxonomy is None or _keyword(taxonomy):
        return None
    path = user_path(taxonomy)
    return core_file_in(path) if path.is_dir() else path


def _keyword(taxonomy: str | Path | None) -> str | None:
    word = taxonomy.lower() if isinstance(taxonomy, str) else None
    return word if word in (NONE, GBIF) else None


def remember_choice(folder: RunFolder, taxonomy: str | Path | None) -> None:
    """Store the value of --taxonomy with a run, for the commands that lack that flag."""
    file = checklist_file(taxonomy)
    choice = clean_text(str(file.resolve())) if file else _keyword(taxonomy)
    if not (choice or has_taxonomy_none(folder)):
        return
    content = _Choice(choice) if choice and choice != GBIF else None  # GBIF is the default.
    with suppress(OSError):  # Scoring warns if the folder cannot be written.
        folder.write_json_file(TAXONOMY_CHOICE, content)


def has_taxonomy_none(folder: RunFolder) -> bool:
    """Whether a run was last scored with --taxonomy none."""
    choice = folder.read_json_file(TAXONOMY_CHOICE, _Choice)
    return bool(choice and choice.taxonomy == NONE)


def remembered_checklist(folder: RunFolder) -> Path | None:
    """The path of a run's checklist file, if the run has one and the file can still be found."""
    if choice := folder.read_json_file(TAXONOMY_CHOICE, _Choice):
        file = checklist_file(choice.taxonomy)
        return file if file and file.is_file() else None
    if excerpt := folder.read_json_file("taxonomy.json", Excerpt):
        # An older run stored only the file's name, so look in the working directory.
        file = Path(Path(excerpt.source).name)
        if file.is_file() and content_digest(file) == excerpt.digest:
            return file
    return None


def stored_resolver(folder: RunFolder, task: Task) -> AnyResolver | None:
    """A resolver that uses only what the run's folder holds, with no network or checklist file."""
    if excerpt := folder.read_json_file("taxonomy.json", Excerpt):
        return Resolver(excerpt)
    if not task.answer.ranks or has_taxonomy_none(folder):
        return None
    return _match_resolver(folder, None, service_is_on=name_service(None) is not None)


def _match_resolver(
    folder: RunFolder, service: NameService | None, *, service_is_on: bool
) -> MatchResolver | None:
    """A resolver by GBIF's matches, or None if the service is off and the run has no matches."""
    matches = folder.read_json_file("name-matches.json", Matches)
    return MatchResolver(matches or Matches(), service) if matches or service_is_on else None


def store_resolver(folder: RunFolder, resolver: AnyResolver | None) -> None:
    """Save in a run's folder what its resolver has looked up. GBIF's matches are never deleted."""
    if isinstance(resolver, MatchResolver):
        folder.write_json_file("name-matches.json", resolver.matches)
    folder.write_json_file(
        "taxonomy.json", resolver.excerpt if isinstance(resolver, Resolver) else None
    )


def names_as_written_warning(run: str, outage: str | None) -> str:
    """The warning for a run in which some names that differ from the labels were not looked up."""
    cause = f"GBIF could not be reached ({outage})" if outage else "some have not been looked up"
    return (
        f"Scored with {AS_WRITTEN}, since {cause}, so a valid synonym counts as wrong. "
        f"`harness score {run}` completes the scores, at no cost."
    )


def check_taxonomy(task: Task, taxonomy: str | Path | None) -> None:
    """Refuse a --taxonomy that this task or this machine cannot use."""
    service_is_on = name_service(None) is not None
    if _keyword(taxonomy) == GBIF and not service_is_on:
        raise InputError("--taxonomy gbif: HARNESS_NAMES_URL is off. Unset it, or drop the flag.")
    if checklist_file(taxonomy) and not task.answer.holds_lineage:
        raise InputError(
            f"--taxonomy: {task.name} does not ask for one organism's names. Leave it out."
        )


@contextmanager
def opened_checklist(
    task: Task, taxonomy: str | Path | None, cache: str | Path
) -> Iterator[Checklist | None]:
    """Open the checklist file that --taxonomy names. Yield None if it names no file."""
    check_taxonomy(task, taxonomy)
    if not (file := checklist_file(taxonomy)):
        yield None
        return
    with closing(Checklist(file, user_path(cache) / "taxonomy")) as found:
        yield found


def resolver_of(checklist: Checklist, fix_spelling: bool) -> Resolver:
    """A resolver that looks names up in this checklist, and keeps the entries that it uses."""
    source, complete = clean_text(checklist.path.name), bool(checklist.lists_valid_names)
    unlisted = [rank for rank in GROUPING_RANKS if not checklist.has_rank(rank)]
    excerpt = Excerpt(source, checklist.digest, complete, fix_spelling, unlisted_ranks=unlisted)
    return Resolver(excerpt, checklist)


@contextmanager
def opened_resolver(
    task: Task,
    folder: RunFolder,
    taxonomy: str | Path | None,
    fix_spelling: bool,
    cache: str | Path,
    service: NameService | None,
) -> Iterator[AnyResolver | None]:
    """Open the resolver that --taxonomy asks for, or without that flag the run's stored one."""
    with opened_checklist(task, taxonomy, cache) as checklist:
        if checklist:
            yield resolver_of(checklist, fix_spelling)
        elif fix_spelling:
            raise InputError("--fix-spelling needs a checklist file. Pass --taxonomy FILE.")
        elif _keyword(taxonomy) == NONE or not task.answer.ranks:
            yield None
        elif taxonomy is None and (excerpt := folder.read_json_file("taxonomy.json", Excerpt)):
            yield Resolver(excerpt)
        else:
            yield _match_resolver(folder, service, service_is_on=service is not None)


def resolver_for_run(
    task: Task,
    folder: RunFolder,
    taxonomy: str | Path | None,
    fix_spelling: bool,
    cache: Path,
    service: NameService | None,
) -> AbstractContextManager[AnyResolver | None]:
    """Open the resolver for a command that may add replies to a run.

    New replies need the whole checklist, so without --taxonomy the run's own file is reopened.
    """
    if taxonomy is None:
        taxonomy = remembered_checklist(folder)
        excerpt = folder.read_json_file("taxonomy.json", Excerpt)
        if taxonomy and excerpt:
            fix_spelling = fix_spelling or excerpt.fix_spelling
        elif excerpt and folder.read_info().status != "complete":
            raise InputError(
                f"{folder.path.name} was scored against {excerpt.source}, which cannot be found. "
                "Pass it as --taxonomy FILE, or pass --taxonomy gbif or none."
            )
    return opened_resolver(task, folder, taxonomy, fix_spelling, cache, service)
