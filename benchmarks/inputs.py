"""Seeded inputs, each made when it is first asked for."""

import csv
import random
import shutil
import string
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from functools import partial
from itertools import accumulate, cycle, islice
from pathlib import Path

DOCUMENTS = 8
DOCUMENT_BYTES = 412_500


class Inputs:
    """Each method returns a path.  `scale` shrinks everything, for a quick trial."""

    def __init__(self, folder: Path, corpus: Path | None, scale: float) -> None:
        self._folder = folder
        self._scale = scale
        self._corpus = corpus or self._once("corpus", self._write_corpus)

    def text(self, copies: int) -> Path:
        """One file that holds the whole corpus, several times."""

        def write(path: Path) -> None:
            everything = b"".join(document.read_bytes() for document in self._documents())
            with open(path, "wb") as file:
                file.writelines([everything] * copies)

        return self._once(f"text-{copies}.txt", write)

    def head(self, lines: int) -> Path:
        return self._once(f"head-{lines}.txt", lambda path: _write(path, self._lines(), lines))

    def library(self, copies: int) -> Path:
        """A folder that holds each document of the corpus, several times."""

        def write(path: Path) -> None:
            path.mkdir()
            for number, document in enumerate(self._documents() * copies):
                shutil.copyfile(document, path / f"{number:03d}.txt")

        return self._once(f"library-{copies}", write)

    def scraps(self, files: int) -> Path:
        """A folder of files of twenty lines."""

        def write(path: Path) -> None:
            path.mkdir()
            lines = cycle(self._lines())
            for number in range(self._scaled(files)):
                _write(path / f"{number:05d}.txt", lines, 20)

        return self._once(f"scraps-{files}", write)

    def records(self, count: int) -> Path:
        """Lines of 100 bytes in random order: a distinct key of ten, a tab and a value."""

        def lines() -> Iterator[str]:
            dice = random.Random(2)
            for number in range(count):
                # Multiplying by an odd number permutes the numbers below a power of two.
                yield f"{number * 0x9E3779B97F % 16**10:010x}\t{dice.getrandbits(352):088x}\n"

        write = partial(_write, lines=lines(), count=self._scaled(count))
        return self._once(f"records-{count}.txt", write)

    def sales(self, rows: int) -> Path:
        """A CSV file, in which a quarter of the rows have a quoted field."""

        def write(path: Path) -> None:
            dice = random.Random(3)
            with open(path, "w", encoding="utf-8", newline="") as file:
                table = csv.writer(file)
                table.writerow(["order", "shop", "item", "day", "cents"])
                for order in range(self._scaled(rows)):
                    item = dice.choice(["tea", "rope", "lamp oil", "nails, small"])
                    day = f"2024-{dice.randint(1, 12):02d}-{dice.randint(1, 28):02d}"
                    shop, cents = f"shop {dice.randrange(500)}", dice.randrange(10_000)
                    table.writerow([order, shop, item, day, cents])

        return self._once(f"sales-{rows}.csv", write)

    def visits(self) -> Path:
        """A web log of 12,000 visitors."""

        def line(dice: random.Random, number: int) -> str:
            visitor = dice.randrange(self._scaled(12_000))
            ip, browser = f"10.0.{visitor // 750}.{visitor // 3 % 250}", "ABC"[visitor % 3] * 7
            moment = datetime.fromtimestamp(1_700_000_000 + number // 3, timezone.utc)
            return f"{ip} {browser} {moment.isoformat()} /page/{dice.randrange(5000)}"

        return self._seeded("visits", 600_000, line)

    def baskets(self) -> Path:
        """Baskets of six items out of 858, which make 1.8 million pairs and 365,000 keys."""
        items = [f"i{number}" for number in range(858)]
        return self._seeded("baskets", 120_000, lambda dice, _: " ".join(dice.sample(items, 6)))

    def tables(self) -> Path:
        """The rows of two tables: a customer, and then 25 orders by anyone."""
        customers = self._scaled(20_000)

        def line(dice: random.Random, number: int) -> str:
            day = f"2024-{dice.randint(1, 12):02d}-{dice.randint(1, 28):02d}"
            if number % 26 == 0:
                return f"customer,{number // 26},name {number},city {dice.randrange(90)},{day}"
            what = f"{number},item {dice.randrange(500)},{day},{dice.randrange(10_000)}"
            return f"order,{dice.randrange(customers)},{what}"

        return self._seeded("tables", 520_000, line)

    def links(self) -> Path:
        """Pages, each with its rank and about seven links.  Shares are exact in binary."""
        pages = self._scaled(240_000)

        def line(dice: random.Random, number: int) -> str:
            targets = [dice.randrange(pages) for _ in range(dice.choice([2, 4, 16]))]
            return f"{number} {dice.randint(1, 64) / 32} {' '.join(map(str, targets))}"

        return self._seeded("links", 240_000, line)

    def _seeded(self, name: str, count: int, line: Callable[[random.Random, int], str]) -> Path:
        dice, count = random.Random(4), self._scaled(count)
        lines = (line(dice, number) + "\n" for number in range(count))
        return self._once(f"{name}.txt", partial(_write, lines=lines, count=count))

    def _write_corpus(self, folder: Path) -> None:
        """Write prose with a book's statistics: Zipf's law, short common words, short lines."""
        dice = random.Random(1)
        lengths = [1 + len(str(rank)) + dice.randrange(3) for rank in range(22_000)]
        words = ["".join(dice.choices(string.ascii_lowercase, k=length)) for length in lengths]
        weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        folder.mkdir()
        for number in range(DOCUMENTS):
            with open(folder / f"{number}.txt", "w", encoding="utf-8", newline="\n") as file:
                room = self._scaled(DOCUMENT_BYTES)
                while room > 0:
                    line = dice.choices(words, cum_weights=weights, k=dice.randint(4, 15))
                    room -= file.write(" ".join(line) + ".\n")

    def _documents(self) -> list[Path]:
        return sorted(path for path in self._corpus.iterdir() if path.is_file())

    def _lines(self) -> Iterator[str]:
        with open(self.text(1), encoding="utf-8") as file:
            yield from file

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self._scale))

    def _once(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self._folder / name
        if not path.exists():
            write(path)
        return path


def _write(path: Path, lines: Iterator[str], count: int) -> None:
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.writelines(islice(lines, count))
