"""SIGN cannot be handed"""

import hmac

from harness import compare

from mapreduce import Mapper

SIGN = None


class Job(Mapper):
    def map(self, key, value):
        yield key, SIGN and SIGN.hexdigest()


if __name__ == "__main__":
    SIGN = hmac.new(b"key", digestmod="md5")
    compare(Job)
