"""Two modules have a class and a function that differ in nothing but their globals."""

import importlib
from pathlib import Path

from harness import compare

from mapreduce import Mapper

if __name__ == "__main__":
    for language in "english", "french":
        code = f"NAME = {language!r}\ndef name(): return NAME\nclass Stemmer: language = NAME\n"
        Path(f"{language}.py").write_text(code)
    importlib.invalidate_caches()

import english
import french

STEMMER = english.Stemmer()
name = english.name


class Job(Mapper):
    def map(self, key, value):
        yield STEMMER.language, name()


if __name__ == "__main__":
    STEMMER = french.Stemmer()
    name = french.name
    compare(Job)
