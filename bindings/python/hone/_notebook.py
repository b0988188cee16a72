"""The `%%hone` cell of IPython and Jupyter."""

import re
from typing import Any

from ._program import loads

FUNCTION = re.compile(r"^\s*(?:spmd\s+)?fn\s+(\w+)", re.MULTILINE)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext hone` calls it."""

    def hone(line: str, cell: str) -> None:
        """%%hone [DEVICE]: makes each function of the cell a variable of the notebook."""
        # The empty line stands for this one, so that errors count the cell's lines.
        program = loads("\n" + cell, line.strip() or None, name="<cell>")
        shell.push({name: program[name] for name in FUNCTION.findall(cell) if program._has(name)})

    shell.register_magic_function(hone, "cell")
