"""What --check tells a student when a trial changes the answer."""

from typing import NamedTuple


class Cause(NamedTuple):
    name: str  # as a verdict and a gradebook give it
    explanation: str


RANDOMNESS = Cause(
    "randomness",
    "The answer changes from one run to the next. The job depends on randomness or the clock, or "
    "on something outside it that it changes. If it needs random numbers, seed a generator from "
    "each record.",
)
PARTITIONER = Cause(
    "partitioner",
    "The partitioner splits a key: it sends one key to several regions. It must depend on the key "
    "alone, and not on hash(), which differs between processes.",
)
STATE = Cause(
    "state",
    "The answer depends on how the work is divided, so the job keeps state between records or "
    "keys: in self, or in a global. Each task has a process of its own, and sees only its share.",
)
STATE_AT_THE_END = Cause(
    "state", f"{STATE.explanation} If a reducer must see every key, as for a top-k, set reducers=1."
)
CHUNKS = Cause(
    "state",
    "The answer depends on how the input is cut into chunks. A chunk is some lines of a document, "
    'and may not be all of it. To get each document whole, give input_format="file". If the mapper '
    "is right for any chunk, then it keeps state in a global, which other mappers do not see.",
)
SHARED_STATE = Cause(
    "state",
    "The job gives one answer in a single process and another in separate ones, so it keeps state "
    "in a global or a class attribute. Mappers and reducers do not see what the others have "
    "set. Send it in pairs or in counters.",
)
COMBINER = Cause(
    "combiner",
    "The combiner changes the answer. It may be given any group of a key's values, its own "
    "results among them, or not be run at all. For a count, use sum and not len. For a mean, "
    "combine (sum, count) pairs.",
)
ROUNDING = Cause(
    "combiner",
    "The combiner changes the answer, but by less than 1 in 10,000. It may be given its own "
    "results, so do not round in it. Round only in the reducer.",
)
ORDER = Cause(
    "order",
    "The answer depends on the order of a key's values. This toolkit keeps them in input order, "
    "but Hadoop does not. Sort them in reduce if the order matters.",
)
FAULTS = Cause(
    "faults",
    "The answer changes when a worker is killed and its task runs again. The job has a side "
    "effect, such as writing a file, that a second attempt can see.",
)
DISTRIBUTION = Cause(
    "distribution", "The job gives another answer with its own options than sequentially."
)
EXPECT = Cause("expect", "The output is not the model answer.")
THE_MODEL = "the model answer"  # the name of that trial
LAST_KEY = "last_key"

# The same causes, in words for an application that is made of commands.
_FOR_SCRIPTS = {
    STATE: "The answer depends on the number of reducers. Each runs the reducer script on its own "
    "share of the keys, so a script cannot total, rank or number the lines of different keys. If "
    "it must see every key, ask for one reducer.",
    COMBINER: "The combiner changes the answer. Its script may be given any of a key's lines, its "
    "own output among them, or not be run at all. So it must print lines of the same form as the "
    "mapper's, and add the counts up, not count the lines.",
    PARTITIONER: "The partitioner sends lines with one key to several reducers. Its script must "
    "look at the key alone, and not use Python's hash(), which differs between processes.",
}


def for_scripts(cause: Cause) -> Cause:
    if cause is STATE_AT_THE_END:
        cause = STATE
    return cause._replace(explanation=_FOR_SCRIPTS.get(cause, cause.explanation))


def no_tab(line: str) -> Cause:
    return Cause(
        "keys",
        f"The mapper's lines, such as {line}, have no tab. So each whole line is a key, and lines "
        "that differ after their first field may go to different reducers. Print a tab between "
        "the key and the value.",
    )


def last_key(key: str) -> Cause:
    return Cause(
        LAST_KEY,
        f"The reducer never prints its last key, which here is {key}. It prints a key's line when "
        "the next key comes, and after the last none does. Print once more, after the loop.",
    )
