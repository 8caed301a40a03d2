"""BAR cannot be handed"""

from harness import compare
from tqdm import tqdm

from mapreduce import Mapper

BAR = tqdm(total=2)


class Job(Mapper):
    def map(self, key, value):
        BAR.update()
        yield key, value


if __name__ == "__main__":
    compare(Job)
