"""Files from several folders in one Python, where each folder may have its own `kernels.py`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from ._sources import locate


def folder_of(name: str, folders: list[str] | None = None) -> str | None:
    """The one that a top-level module is imported from. None for `folders` means sys.path."""
    file, package = locate(name, folders)
    place = package[0] if package else file
    return os.path.dirname(os.path.abspath(place)) if place else None


class Folders:
    def __init__(self) -> None:
        self.known: set[str] = set()

    def is_hidden(self, name: str, folder: str) -> bool:
        """Whether the folder has such a module, and importing the name gives another folder's."""
        return bool(folder_of(name, [folder])) and folder_of(name) in self.known - {folder}

    def enter(self, folder: str) -> None:
        """Puts it before the other files' folders, and forgets their modules that hide its own."""
        self.known.add(folder)
        if len(self.known) > 1:
            hiding = {top for top in tops_of(sys.modules) if self.is_hidden(top, folder)}
            for name in [name for name in sys.modules if name.partition(".")[0] in hiding]:
                del sys.modules[name]
        # After what is installed, so that a file called triton.py can still import Triton.
        place = len(sys.path)
        while place and sys.path[place - 1] in self.known:
            place -= 1
        sys.path.insert(place, folder)

    def check(self, path: str, names: Iterable[str]) -> None:
        """Refuses to let a file's imports run another file's code."""
        for top in sorted(tops_of(names)):
            if self.is_hidden(top, os.path.dirname(path)):
                raise ImportError(
                    f"{path} would get `{top}` from {folder_of(top)}, and not its own; "
                    "rename one of the two, or load the files in separate runs"
                )


def tops_of(names: Iterable[str]) -> set[str]:
    return {name.partition(".")[0] for name in names} - {""}
