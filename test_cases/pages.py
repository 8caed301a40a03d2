"""Reading the live page and the report."""

import re
from contextlib import contextmanager, suppress
from html import unescape
from http.client import HTTPException
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from support import read_until, started, write


def fetch(url, data=None):
    with build_opener(ProxyHandler({})).open(url, data, timeout=60) as response:
        return response.read().decode()


def words_in(html):
    return unescape(re.sub("<.*?>", "", html.partition("<body>")[2]))


def report(folder="Output"):
    return words_in(Path(folder, "_job/report.html").read_text("utf-8"))


@contextmanager
def watched(*arguments, has_a_browser=False, **how):
    """Yield the page's URL.  Afterwards, let the job go on and see it succeed."""
    with started(*arguments, **how) as master:
        url = re.search(r"http://\S+", read_until(master, "Watch the job"))[0]
        yield url
        write("go", "")
        with suppress(OSError, HTTPException):  # Follow it as a browser does, or it would wait.
            while not has_a_browser and "live.js" in fetch(url + "next"):
                pass
        said = master.stderr.read()
        assert master.wait() == 0 and "Traceback" not in said, said


def claims(folder="Output"):
    """Return the part that the last journey names, the lines that it shows, and all its words."""
    html = Path(folder, "_job/report.html").read_text("utf-8")
    journey = re.findall("<ol id=journey>(.*?)</ol>", html, re.DOTALL)[-1]
    last_block = re.findall("<pre.*?>(.*?)</pre>", journey, re.DOTALL)[-1]
    shown = words_in("<body>" + last_block).split("\n")
    shown = [line for line in shown if not line.startswith("... and")]
    return re.search(r"part-\d+", journey)[0], shown, words_in("<body>" + journey)


def assert_true_to_the_part(folder="Output"):
    part, shown, journey = claims(folder)
    written = Path(folder, part).read_text("utf-8").splitlines()
    if "No line of" in journey:
        key = re.search("The key (.*) went", journey)[1]
        assert not any(line.startswith(f"{key}\t") for line in written)
        return
    for line in shown:
        is_cut = line.endswith("...")
        assert line in [each[: len(line) - 3] + "..." if is_cut else each for each in written]
