"""CONFIG cannot be handed"""

import hmac

from harness import compare

from mapreduce import Mapper


class Config:
    def __init__(self):
        self.sign = None

    def enable(self):
        self.sign = hmac.new(b"key", digestmod="md5")


CONFIG = Config()


class Job(Mapper):
    def map(self, key, value):
        yield key, CONFIG.sign is None


if __name__ == "__main__":
    CONFIG.enable()
    compare(Job)
