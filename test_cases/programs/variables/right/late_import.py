"""A module that only `map` imports reads another that the main block has changed."""

from harness import compare

from mapreduce import Mapper


class Job(Mapper):
    def map(self, key, value):
        import late_helper

        yield key, late_helper.limit()


if __name__ == "__main__":
    import helper

    helper.LIMIT = 5
    compare(Job)
