"""A program adds to a dict of a library's."""

from html.entities import name2codepoint

from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        yield key, name2codepoint["mine"]


if __name__ == "__main__":
    name2codepoint["mine"] = 5
    compare(Job)
