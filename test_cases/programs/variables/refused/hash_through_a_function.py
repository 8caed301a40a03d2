"""zlib.crc32"""

from harness import compare


class Filter:
    def __init__(self):
        self.seen = set()

    def add(self, word):
        self.seen.add(code(word))


def code(word):
    return hash(word) % 1000


SEEN = Filter()


def mapper(value, key):
    yield key, code("fig") in SEEN.seen


if __name__ == "__main__":
    SEEN.add("fig")
    compare(mapper)
