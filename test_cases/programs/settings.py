"""A helper module of sees.py."""

import sqlite3

WEIGHT = 1
BY_NAME = 1
MISSING = object()
DB = sqlite3.connect(":memory:")


def find(table, word):
    return table.get(word, MISSING)


def score():
    return "as imported"
