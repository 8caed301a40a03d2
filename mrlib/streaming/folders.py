"""Where a command runs in a worker, and what its words mean there.

Usually that is the folder in which it was named.  With side files it is a new folder for each
task, which holds copies of them.  On a cluster, its scripts are in the folder that was sent.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from mrlib.application.methods import TaskContext
from mrlib.streaming.command import PYTHONS, Command, is_script
from mrlib.streaming.habits import Habits


def working_folder(command: Command, habits: Habits, context: TaskContext) -> str:
    """Return where a command runs.  With side files, that is a new folder, for this task."""
    usual = command.folder if os.path.isdir(command.folder) else context.sent
    if not context.files:
        return usual
    folder = context.scratch.enter_context(context.scratch.new_folder())
    for name, path in context.files.items():
        _copy(path, Path(folder, unquote(name)))  # A name with a folder in it comes quoted.
    if habits.sees_only_what_was_sent:
        return folder
    for name in os.listdir(usual):
        with suppress(OSError):  # A side file has that name, or Windows allows no links.
            os.symlink(os.path.join(usual, name), os.path.join(folder, name))
    return folder


def copy_scripts(command: Command, folder: str) -> None:
    """Copy the scripts that a command names, and their modules, unless they were sent."""
    for path, _ in command.checksums:
        if Path(path).is_relative_to(command.folder) and is_a_program(path):
            copy = Path(folder, os.path.relpath(path, command.folder))
            if ".." not in copy.parts and not copy.exists():
                _copy(path, copy)


def _copy(path: str, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, copy)
    copy.chmod(0o700)  # It may be the command itself.


def is_a_program(path: str) -> bool:
    """Any other file that a command names may be its log, say."""
    return os.path.isfile(path) and (is_script(path) or bool(shutil.which(path)))


def words_to_run(command: Command, folder: str, habits: Habits, context: TaskContext) -> list[str]:
    """`folder` is where it will run."""
    words = [
        _word_to_run(word, index == 0, command.folder, folder, habits, context)
        for index, word in enumerate(command.words)
    ]
    if words[0].endswith(".py"):
        return [command.python or sys.executable, *words]
    if command.python or (words[0] in PYTHONS and not shutil.which(words[0])):
        return [command.python or sys.executable, *words[1:]]
    return words


def _word_to_run(
    word: str, is_the_program: bool, home: str, folder: str, habits: Habits, context: TaskContext
) -> str:
    """Make a word that names a file in the command's `home` name it in `folder` too."""
    side_files = [os.path.normpath(unquote(name)) for name in context.files]
    is_a_copy = habits.sees_only_what_was_sent and os.path.isfile(os.path.join(folder, word))
    if os.path.normpath(word) in side_files or is_a_copy:  # It is in the folder already.
        return os.path.join(folder, word) if is_the_program else word

    sent = os.path.join(context.sent, Path(word).name)
    if context.sent and os.path.isfile(sent):  # This is another machine.
        return sent

    path = os.path.join(home, word)
    if habits.sees_only_what_was_sent and not is_a_program(path):  # On Hadoop it would be missing.
        return word
    # An argument is changed only if it must be, since it may be a word such as grep's pattern.
    is_missing = not os.path.exists(os.path.join(folder, word))
    if os.path.isfile(path) and (is_the_program or is_missing):
        return path
    return word
