"""All-or-nothing file writes."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path beside ``path``, which takes its place only if the block succeeds."""
    final = Path(path).expanduser().resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"The folder {final.parent} does not exist. Create it first.")
    with tempfile.TemporaryDirectory(prefix=".sml-", dir=final.parent) as folder:
        draft = Path(folder) / final.name
        yield draft
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
