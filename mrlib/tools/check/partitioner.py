"""The trial of a partitioner: does it give a key the same region in every process?

One that calls hash() does not.  So it is asked about every key, in runs whose hash() differs.
"""

from functools import partial
from typing import Any

from mrlib.base.kinds import OutputFormat
from mrlib.base.wording import brief
from mrlib.job.job import Job
from mrlib.tools.check import variations
from mrlib.tools.check.differences import Difference
from mrlib.tools.check.trials import Trials, sequential


def key_in_two_regions(job: Job, trials: Trials, regions: int) -> Difference | None:
    """Return the smallest such key.  Raise MapReduceError if the partitioner fails."""
    wrapper = partial(variations.probe, regions)
    seen: dict[Any, set[int]] = {}  # in key order
    for number in 1, 2, 3:
        changes = sequential(job) | {"N": number, "output_format": OutputFormat.PAIRS}
        result = trials.run(job, wrapper, hash_seed=str(number), **changes)
        for key, found in result.pairs():
            seen.setdefault(key, set()).update(found)
    for key, found in seen.items():
        if len(found) > 1:
            return Difference(brief(key), "one region", f"regions {sorted(found)}")
    return None
