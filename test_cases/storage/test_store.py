"""What only the store does.  Most tests elsewhere run on both storages."""

import sqlite3
from contextlib import closing

import jobs
from support import lines, run, write


def test_documents_and_parts_that_take_several_calls():
    expected = []
    for name in "abc":
        word = name * 700_000
        write(f"in/{name}", word)
        expected.append(f"{word}\t1")
    run(jobs.Count, input="in", N=1, storage="store", engine="inline")
    assert lines() == expected


def test_what_a_failed_attempt_stored_is_not_kept():
    run(jobs.Count, "a\n", N=1, storage="store", faults="drop:map:0", keep_intermediate=True)
    with closing(sqlite3.connect("Output/_job/intermediate/kv_store.sqlite3")) as database:
        assert len(database.execute("SELECT DISTINCT writer FROM batches").fetchall()) == 1
