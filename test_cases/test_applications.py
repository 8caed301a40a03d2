"""The bundled applications, against answers that are worked out here in another way."""

import ast
import csv
import json
import math
import random
import runpy
import shutil
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from html.parser import HTMLParser

import pytest

from mapreduce import JobResult

import oracle
from support import APPLICATIONS, cli, command, lines, parts

CONFIGS = list(APPLICATIONS.glob("*/config.properties"))


def output_of(name, storage):
    cli(APPLICATIONS / name / "config.properties", "--output", "Output", "--storage", storage)
    pairs = list(JobResult("Output").pairs())
    assert len(pairs) > 1
    return pairs


def read(pattern):
    return {path.name: path.read_text("utf-8") for path in sorted(APPLICATIONS.glob(pattern))}


def rows(pattern):
    (text,) = read(pattern).values()
    return list(csv.DictReader(text.splitlines(keepends=True)))


def index(words_by_document):
    everything = set().union(*words_by_document.values())
    return {w: [name for name, has in words_by_document.items() if w in has] for w in everything}


def ranked(text, count):
    totals = Counter(sorted(oracle.words(text.lower())))  # most_common keeps this order for ties
    return totals.most_common(count)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("It's 4x4_Drive", ["It", "s", "x", "Drive"]),
        ("cafe\u0301 caf\u00e9", ["caf\u00e9"] * 2),
        ("हिन्दी भाषा, Жук²", ["हिन्दी", "भाषा", "Жук"]),
        ("می\u200cروم \u0301a", ["می\u200cروم", "a"]),
    ],
)
def test_words(text, expected):
    assert runpy.run_path(APPLICATIONS / "words.py")["words"](text) == expected


def test_grep(storage):
    documents = read("Grep/documents/*")
    every = [(name, line) for name, text in documents.items() for line in text.splitlines()]
    expected = [(name, line) for name, line in every if "fog" in line or "ferry" in line]
    assert sorted(output_of("Grep", storage)) == sorted(expected) != sorted(every)


def test_url_frequency(storage):
    log = read("UrlFrequency/*.log")["access.log"].splitlines()
    requests = [line.split('"')[1].split() for line in log if '"' in line]
    expected = Counter(fields[1].split("?")[0] for fields in requests if len(fields) == 3)
    assert dict(output_of("UrlFrequency", storage)) == expected
    assert JobResult("Output").counters["lines without a request"] == len(log) - expected.total()


def test_reverse_links(storage):
    def targets(page):
        found, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append(dict(attributes).get("href"))
        parser.feed(page)
        return {target.split("#")[0] for target in found if target} - {""}

    expected = index({name: targets(page) for name, page in read("ReverseLinks/pages/*").items()})
    assert dict(output_of("ReverseLinks", storage)) == expected


def test_term_vector(storage):
    texts = {}
    for page in map(json.loads, read("TermVector/*.jsonl")["pages.jsonl"].splitlines()):
        texts.setdefault(page["url"].split("/")[2], []).append(page["text"])
    output_of("TermVector", storage)
    got = {line["key"]: list(line["value"].items()) for line in map(json.loads, lines())}
    assert got == {host: ranked(" ".join(pages), 3) for host, pages in texts.items()}


def test_inverted_index(storage):
    documents = read("InvertedIndex/documents/*")
    expected = index({name: oracle.words(text.lower()) for name, text in documents.items()})
    assert dict(output_of("InvertedIndex", storage)) == expected


def test_sort_leaves_its_parts_in_total_order():
    output_of("Sort", "files")
    assert lines() == sorted(read("Sort/input.txt")["input.txt"].splitlines())
    assert len(parts()) == 3 and all(parts().values())


def test_join(storage):
    with closing(sqlite3.connect(":memory:")) as database:
        for table in "customers", "orders":
            data = rows(f"Join/{table}.csv")
            database.execute(f"CREATE TABLE {table} ({', '.join(data[0])})")
            insert = f"INSERT INTO {table} VALUES ({', '.join(':' + name for name in data[0])})"
            database.executemany(insert, data)
        expected = database.execute("SELECT * FROM customers JOIN orders USING (customer_id)")
        assert sorted(tuple(row.values()) for _, row in output_of("Join", storage)) == sorted(
            expected
        )


def test_top_k(storage):
    expected = ranked(read("TopK/input.txt")["input.txt"], 5)
    assert output_of("TopK", storage) == list(enumerate(expected, 1))


def test_secondary_sort():
    table = sorted(
        (r["station"], r["day"], int(r["level_cm"])) for r in rows("SecondarySort/*.csv")
    )
    steps = zip(table, table[1:], strict=False)
    expected = [(b[0], (b[1], b[2] - a[2])) for a, b in steps if a[0] == b[0]]
    assert sorted(output_of("SecondarySort", "files"), key=lambda pair: pair[0]) == expected


@pytest.mark.slow
def test_page_rank_converges():
    folder = shutil.copytree(APPLICATIONS / "PageRank", "PageRank")
    text = read("PageRank/links.txt")["links.txt"]
    links = {page: targets for page, *targets in map(str.split, text.splitlines())}
    links = {page: links.get(page) or [page] for page in text.split()}
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(200):
        shares = {page: ranks[page] / len(links[page]) for page in links}
        ranks = {p: 0.15 + 0.85 * sum(shares[q] for q in links if p in links[q]) for p in links}
    done = command(sys.executable, APPLICATIONS / "PageRank.py", f"{folder}/config.properties")
    got = {page: float(rank) for page, rank in map(str.split, done.stdout.splitlines())}
    assert got == pytest.approx(ranks, abs=0.01)


@pytest.mark.parametrize("job", ["word_count", "inverted_index"])
def test_example(job):
    command(sys.executable, APPLICATIONS / "example.py", job, APPLICATIONS / "Input", "Output")
    words = {name: oracle.words(text) for name, text in read("Input/*").items()}
    expected = Counter(sum(words.values(), [])) if job == "word_count" else index(words)
    got = [(key, ast.literal_eval(value)) for key, value in (line.split("\t") for line in lines())]
    assert got == sorted(expected.items())


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(each.parent.name for each in CONFIGS))
def test_every_application_passes_the_check(name):
    printed = cli(APPLICATIONS / name / "config.properties", "--check").stdout
    assert printed.endswith("The check passed.\n")


def test_tf_idf(storage):
    documents = {
        name: oracle.words(text.lower()) for name, text in read("TfIdf/documents/*").items()
    }
    holders = index(documents)
    expected = []
    for name, words in documents.items():
        rarity = {word: math.log(len(documents) / len(holders[word])) for word in words}
        scores = [
            (word, round(words.count(word) / len(words) * rarity[word], 4)) for word in rarity
        ]
        expected.append((name, sorted(sorted(scores), key=lambda pair: -pair[1])[:3]))
    assert output_of("TfIdf", storage) == expected


@pytest.mark.slow
def test_k_means_converges():
    folder = shutil.copytree(APPLICATIONS / "KMeans", "KMeans")
    points, centres = (
        [complex(*map(float, line.split())) for line in text.splitlines()]
        for text in (read("KMeans/points.txt")["points.txt"], read("KMeans/c*.txt")["centres.txt"])
    )
    for _ in range(50):
        nearest = [min(centres, key=lambda centre, p=p: abs(centre - p)) for p in points]
        clusters = [[p for p, n in zip(points, nearest, strict=True) if n == c] for c in centres]
        centres = [sum(cluster) / len(cluster) for cluster in clusters]
    done = command(sys.executable, APPLICATIONS / "KMeans.py", f"{folder}/config.properties")
    got = [complex(*map(float, line.split())) for line in done.stdout.splitlines()]
    assert got == pytest.approx(centres, abs=1e-3)


def test_streaming_word_count(storage):
    expected = Counter(read("Streaming/input.txt")["input.txt"].split())
    assert {word: int(count) for word, count in output_of("Streaming", storage)} == expected


def test_pi():
    darts = (dice for dice in map(random.Random, range(100)) for _ in range(10_000))
    hits = sum(math.hypot(dice.random(), dice.random()) < 1 for dice in darts)
    estimate = float(command(sys.executable, APPLICATIONS / "Pi.py").stdout)
    assert estimate == 4 * hits / 10**6 == pytest.approx(math.pi, abs=0.01)


@pytest.mark.parametrize("name", ["KMeans.py", "PageRank.py", "Pi.py"])
def test_a_script_that_takes_no_flags_says_so(name):
    done = command(sys.executable, APPLICATIONS / name, "-q", status=2)
    assert done.stderr.startswith(f"usage: {name}") and "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["KMeans.py", "PageRank.py"])
def test_a_script_that_loops_reports_a_bad_config_without_a_traceback(name):
    done = command(sys.executable, APPLICATIONS / name, "absent.properties", status=1)
    assert "absent.properties" in done.stderr and "Traceback" not in done.stderr
