"""Helps to install the Python and Lean packages as their users do."""

import re
import shutil
import subprocess
from pathlib import Path

from support.command import ROOT


def run(*command: str | Path, folder: Path, environment: dict[str, str] | None = None) -> str:
    """The command's standard output. A failure shows all that it printed."""
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def publish(folder: Path) -> str:
    """Makes a repository of the working tree, with its uncommitted changes, and gives its URL."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT).split("\0")
    for name in names:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--no-verify", "--message=Copy"]):
        run(*git, *words, folder=folder)
    return folder.as_uri()


def first_block(page: str, language: str) -> str:
    blocks: list[str] = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())
    return blocks[0]
