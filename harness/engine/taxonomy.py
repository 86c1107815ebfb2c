"""Apply a checklist to a run's records, and keep in its folder what that needs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..catalog.task import Task
from ..checklists.index import Checklist
from ..checklists.resolver import Excerpt, Resolver
from ..core import InputError, clean_text
from ..runs.folder import RunFolder


@contextmanager
def opened_resolver(
    task: Task, taxonomy: str | Path | None, fix_spelling: bool, cache: str | Path
) -> Iterator[Resolver | None]:
    if taxonomy is None:
        if fix_spelling:
            raise InputError(
                "--fix-spelling needs a checklist to correct against. Pass --taxonomy."
            )
        yield None
        return
    if not task.answer.holds_lineage:
        raise InputError(
            f"--taxonomy: {task.name} does not ask for one organism's names. Leave it out."
        )
    path = Path(taxonomy).expanduser()
    path = path / "Taxon.tsv" if path.is_dir() else path
    with closing(Checklist(path, Path(cache).expanduser() / "taxonomy")) as found:
        source, complete = clean_text(path.name), bool(found.lists_valid_names)
        yield Resolver(Excerpt(source, found.digest, complete, fix_spelling), found)


def stored_resolver(folder: RunFolder) -> Resolver | None:
    excerpt = folder.read_extra("taxonomy.json", Excerpt)
    return Resolver(excerpt) if excerpt else None
