"""Where a program's time goes."""

import html
import os
from typing import Literal

from ._context import Context
from ._library import c_string, library, taken_text


class Profile:
    """A program's capture. As a context manager, it starts afresh and stops at the end."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __enter__(self) -> "Profile":
        self.clear()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._context.do(library.hone_profile_start)

    def stop(self) -> None:
        self._context.do(library.hone_profile_stop)

    def clear(self) -> None:
        self._context.do(library.hone_profile_clear)

    def mark(self, name: str) -> None:
        self._context.do(library.hone_profile_mark, c_string(name))

    def dump(self, path: str | os.PathLike[str]) -> None:
        """Writes a Chrome trace if `path` ends in .json, the viewer's page if in .html, else CSV."""
        self._context.do(library.hone_profile_dump, c_string(os.fsencode(path)))

    def text(self, format: Literal["csv", "trace", "page", "summary"] = "summary") -> str:
        formats = ["csv", "trace", "page", "summary"]
        if format not in formats:
            raise ValueError(f"the format is one of {formats}, not {format!r}")
        with self._context.lock:
            return taken_text(library.hone_profile_text(self._context.pointer(), formats.index(format)))

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        """A notebook shows the viewer."""
        page = html.escape(self.text("page"))
        return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 40em; border: 0" srcdoc="{page}"></iframe>'
