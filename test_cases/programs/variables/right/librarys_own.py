"""An object of a library's changes when it is first used."""

from pathlib import Path

import nltk
from harness import compare
from nltk.corpus import stopwords

from mapreduce import Mapper

nltk.data.path.append(str(Path("nltk_data").absolute()))


class Job(Mapper):
    def map(self, key, value):
        yield key, stopwords.words("english")


if __name__ == "__main__":
    folder = Path("nltk_data/corpora/stopwords")
    folder.mkdir(parents=True)
    (folder / "english").write_text("the\n")
    stopwords.words("english")
    compare(Job)
