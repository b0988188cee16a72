"""Checks the includes and header guards of src/ against the table of folders in docs/architecture.md.

usage: python3 tools/includes.py [ROOT]
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

PAGE = "docs/architecture.md"
PUBLIC = "include"  # the table's name for the public headers
EMBEDDED = {"prelude", "support"}  # folders of text for generated code, which nothing includes
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')

Graph = dict[str, set[str]]


def read_table(root: Path) -> Graph:
    """The folders that each folder may include."""
    table = re.search(r"(?m)^\| folder of `src/` \|.*\n.*\n((?:\|.*\n)+)", (root / PAGE).read_text())
    if not table:
        sys.exit(f"{PAGE} has no table whose first heading is: folder of `src/`")
    rows = [[re.findall(r"[\w/]+", cell) for cell in row.split("|")[1:-1]] for row in table[1].splitlines()]
    return {folder: set(row[-1]) for row in rows for folder in row[0]}


def folder_of(root: Path, file: Path) -> str:
    return PUBLIC if file.is_relative_to(root / PUBLIC) else file.parent.relative_to(root / "src").as_posix()


def includes(root: Path, file: Path) -> Iterator[tuple[int, Path]]:
    """Each line that includes a file of src/ or a public header, with that file."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if named := INCLUDE.match(line):
            places = [(folder / named[1]).resolve() for folder in (file.parent, root / "src", root / PUBLIC)]
            if found := next(filter(Path.is_file, places), None):
                yield number, found


def among_siblings(allowed: Graph) -> Graph:
    """Counts an edge for the folders at which the two paths part, so `a/b` to `c/d` is `a` to `c`."""
    graph: Graph = defaultdict(set)
    for folder, others in allowed.items():
        for other in others:
            paths = PurePosixPath(folder).parts, PurePosixPath(other).parts
            common = len(os.path.commonprefix(paths))
            if common < min(map(len, paths)):
                source, target = ("/".join(path[: common + 1]) for path in paths)
                graph[source].add(target)
    return graph


def cycles(graph: Graph) -> Iterator[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield "a cycle: " + " -> ".join(reversed(error.args[1]))


def findings(root: Path) -> Iterator[str]:
    allowed = read_table(root)
    files = sorted(path for path in (root / "src").rglob("[!.]*") if path.is_file())
    folders = {folder_of(root, file) for file in files}
    for folder in sorted(folders - allowed.keys()):
        yield f"{PAGE}: the table has no row for src/{folder}"
    for folder in sorted(set(allowed).union(*allowed.values()) - folders - {PUBLIC}):
        yield f"{PAGE}: the table names src/{folder}, which has no files"
    yield from (f"{PAGE}: the table allows {cycle}" for cycle in cycles(among_siblings(allowed)))

    graph: Graph = defaultdict(set)
    for file in files:
        name, folder = file.relative_to(root).as_posix(), folder_of(root, file)
        for line, header in includes(root, file):
            graph[name].add(header.relative_to(root).as_posix())
            other = folder_of(root, header)
            if folder in allowed and other != folder and other not in allowed[folder]:
                yield f"{name}:{line}: {PAGE} does not let {folder} include {other}"
        if file.suffix == ".h" and file.parent.name not in EMBEDDED:
            guard = "HONE_" + re.sub(r"\W", "_", name.removeprefix("src/")).upper()
            if re.findall(r"(?m)^#.*", file.read_text())[:2] != [f"#ifndef {guard}", f"#define {guard}"]:
                yield f"{name}: the header's guard must be {guard}"
    yield from (f"the headers form {cycle}" for cycle in cycles(graph))


if __name__ == "__main__":
    sys.exit("\n".join(findings(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent).resolve())) or None)
