"""Word count and an inverted index as plain functions.

python example.py [word_count | inverted_index] [INPUT [OUTPUT]]
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from mapreduce import MapReduceError, mapreduce
from words import words


def mapper_word_count(chunk: str, doc_id: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in words(chunk)]


def reduce_word_count(counts: Sequence[int]) -> int:
    return sum(counts)


def index_words(chunk: str, doc_id: str) -> list[tuple[str, str]]:
    return [(word, doc_id) for word in set(words(chunk))]


def list_documents(doc_ids: Sequence[str]) -> list[str]:
    return sorted(set(doc_ids))  # A long document has several chunks, and each may hold the word.


if __name__ == "__main__":
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description="Run a job that is made of two functions.")
    parser.add_argument("job", nargs="?", choices=["word_count", "inverted_index"])
    parser.add_argument("input", nargs="?", default=here / "Input")
    parser.add_argument("output", nargs="?", default=here / "Output")
    arguments = parser.parse_args()

    master = mapreduce(num_mappers=3, num_reducers=3, quiet=False)
    try:
        if arguments.job == "inverted_index":
            master.run(arguments.input, index_words, list_documents, arguments.output)
        else:
            master.run(arguments.input, mapper_word_count, reduce_word_count, arguments.output)
    except MapReduceError as error:
        sys.exit(str(error))
