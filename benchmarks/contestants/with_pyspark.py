"""PySpark's RDDs, on local[2].  Its DataFrames would not run the user's Python."""

import os
import re
import sys
from operator import add, or_

from pyspark import SparkConf, SparkContext

from benchmarks.contestants.ordinary import JOBS

WORD = re.compile(r"[^\W\d_]+")


def postings(document: tuple[str, str]) -> list[tuple[str, set[str]]]:
    path, text = document
    return [(word, {os.path.basename(path)}) for word in set(WORD.findall(text))]


if __name__ == "__main__":
    workload, source, output = sys.argv[1:]
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = SparkConf().setMaster("local[2]").set("spark.ui.enabled", "false")
    with SparkContext(conf=settings) as spark:
        if workload == "count":
            words = spark.textFile(source).flatMap(WORD.findall)
            answer = words.map(lambda word: (word, 1)).reduceByKey(add)
        elif workload == "index":
            names = spark.wholeTextFiles(source).flatMap(postings).reduceByKey(or_)
            answer = names.mapValues(lambda seen: ",".join(sorted(seen)))
        elif workload in JOBS:
            user_map, user_reduce = JOBS[workload]
            pairs = spark.textFile(source, 2).flatMap(lambda line: user_map("input", line))
            answer = pairs.groupByKey(2).flatMap(lambda got: user_reduce(got[0], list(got[1])))
        else:
            answer = spark.textFile(source).map(lambda line: (line[:10], line[11:])).sortByKey()
        answer.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)
