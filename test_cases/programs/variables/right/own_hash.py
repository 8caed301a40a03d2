"""A __hash__ may use hash(), and so may a job whose program does not."""

from harness import compare

from mapreduce import Mapper


class Word:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return self.text == other.text

    def __hash__(self):
        return hash(self.text)


SEEN = {Word("fig")}


class Job(Mapper):
    def map(self, key, value):
        yield key, (Word("fig") in SEEN, hash(value))


if __name__ == "__main__":
    compare(Job)
