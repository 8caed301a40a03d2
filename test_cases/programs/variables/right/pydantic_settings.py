"""The main block changes a model's field."""

import pydantic
from harness import compare

from mapreduce import Mapper


class Settings(pydantic.BaseModel):
    limit: int = 1


SETTINGS = Settings()


class Job(Mapper):
    def map(self, key, value):
        yield key, (SETTINGS.limit, Settings(limit="3").limit)


if __name__ == "__main__":
    SETTINGS.limit = 5
    compare(Job)
