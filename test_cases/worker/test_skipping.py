"""skip_bad_records leaves out bad records only, and leaves no trace of them."""

import sys

import pytest

from support import cli, events, lines, posix_only, write_job

NUMBERS = "".join(f"{number}\n" for number in range(1, 10))
ON_SEVEN = """
    def map(self, key, value):
        self.count("seen")
        if value == "7":
            {}
        yield "sum", int(value)
"""


def test_a_skipped_record_counts_for_nothing():
    cli(write_job(ON_SEVEN.format("yield 'sum', 100; 1 / 0"), NUMBERS), "--skip-bad-records=1")
    assert lines() == ["sum\t38"] and events()[-1]["counters"]["seen"] == 8


@pytest.mark.parametrize(
    "how", ["raise MemoryError", pytest.param("os.kill(os.getpid(), 9)", marks=posix_only)]
)
def test_a_lack_of_memory_is_not_the_records_fault(how):
    config = write_job(ON_SEVEN.format(how), NUMBERS, "N=1\nskip_bad_records=100")
    assert "Lower memory_mb" in cli(config, status=1).stderr


def test_pairs_that_do_not_fit_in_memory_are_held_back_too():
    many = "yield from (('many', n) for n in range(50_000))"
    config = write_job(ON_SEVEN.format(many), NUMBERS, "N=1\nskip_bad_records=1\nmemory_mb=1")
    cli(config)
    assert lines() == [f"many\t{sum(range(50_000))}", "sum\t45"]
    cli(
        write_job(ON_SEVEN.format(f"{many}; 1 / 0"), NUMBERS),
        "--skip-bad-records=1",
        "--memory-mb=1",
    )
    assert lines() == ["sum\t38"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.slow
def test_a_map_that_yields_for_ever_does_not_fill_the_memory():
    methods = """
        def map(self, key, value):
            for number in range(10**12):
                yield "n", str(number) * 100
                if number == 300_000:
                    pages = int(open("/proc/self/statm").read().split()[1])
                    sys.exit(f"{pages * 4096 // 10**8} hundred MB")
    """
    config = write_job(methods, "a\n", "N=1\nskip_bad_records=1\nmemory_mb=16")
    assert "0 hundred MB" in cli(config, status=1).stderr


@pytest.mark.slow
def test_a_crashing_record_is_skipped_beside_backups():
    how = "time.sleep(2); os._exit(3)"
    config = write_job(ON_SEVEN.format(how), NUMBERS, "max_attempts=3\nskip_bad_records=1")
    cli(config, "--backups")
    assert lines() == ["sum\t38"] and any(e["backup"] for e in events(kind="attempt_started"))
