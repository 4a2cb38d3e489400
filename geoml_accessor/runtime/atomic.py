"""All-or-nothing file writes."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], companions: Collection[str] = ()) -> Iterator[Path]:
    """Yield a draft path beside ``path``, which takes its place only if the block succeeds.

    ``companions`` are the suffixes of files that belong with it, as a shapefile's do. Old ones go
    whether or not the draft has them.
    """
    final = Path(path).expanduser().resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"The folder {final.parent} does not exist. Create it first.")
    if final.is_dir():
        raise IsADirectoryError(f"{final} is a folder. Give the name of a file.")
    with tempfile.TemporaryDirectory(prefix=".sml-", dir=final.parent) as folder:
        draft = Path(folder) / final.name
        yield draft
        for written in Path(folder).iterdir():
            with written.open("r+b") as file:  # Or a power cut could leave the name and no content.
                os.fsync(file.fileno())
            if final.exists():
                shutil.copymode(final, written)
        if companions:
            _swap_set(draft, final, companions)
        else:
            draft.replace(final)


def _swap_set(draft: Path, final: Path, companions: Collection[str]) -> None:
    """The main file leaves first and arrives last, so no reader finds old and new parts mixed."""

    def parts(main: Path) -> list[Path]:
        suffixes = [main.suffix.lower(), *companions]
        found = [
            file
            for file in main.parent.iterdir()
            if file.stem == main.stem and file.suffix.lower() in suffixes
        ]
        return sorted(found, key=lambda file: suffixes.index(file.suffix.lower()))

    cased = str.upper if final.suffix.isupper() else str.lower
    moves = [(old, draft.with_name(f"{old.name}.old")) for old in parts(final)]
    moves += [(new, final.with_suffix(cased(new.suffix))) for new in reversed(parts(draft))]
    with ExitStack() as undo:
        for source, destination in moves:
            source.replace(destination)
            undo.callback(destination.replace, source)
        undo.pop_all()
