"""An mrjob file with two steps, a combiner and a counter."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class Commonest(MRJob):
    def words(self, _, line):
        for word in line.split():
            self.increment_counter("my.stats", "Words seen")
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def to_one_key(self, word, counts):
        yield None, (sum(counts), word)

    def largest(self, _, pairs):
        yield max(pairs)

    def steps(self):
        first = MRStep(mapper=self.words, combiner=self.add, reducer=self.to_one_key)
        return [first, MRStep(reducer=self.largest)]


if __name__ == "__main__":
    Commonest.run()
