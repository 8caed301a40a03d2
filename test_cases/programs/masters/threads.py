"""A right master for the lab: a thread for each task, and a new server for each attempt."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from xml.parsers.expat import ExpatError
from xmlrpc.client import Fault, ServerProxy

DEAD = OSError, HTTPException, ExpatError
ATTEMPTS = {"map": 4, "reduce": 4}
PATIENCE = 3


def watch(process, url, done):
    """Kill a server whose progress stands still."""
    progress, heard = None, time.monotonic()
    while not done.wait(0.2):
        with suppress(*DEAD):
            now = ServerProxy(url).status()["progress"]
            if now != progress:
                progress, heard = now, time.monotonic()
        if time.monotonic() - heard > PATIENCE:
            process.kill()


def run_task(module, method, *arguments):
    for _ in range(ATTEMPTS[method]):
        process = subprocess.Popen([sys.executable, "-m", module], stdout=subprocess.PIPE)
        done = threading.Event()
        try:
            url = process.stdout.readline().decode().strip()
            threading.Thread(target=watch, args=(process, url, done), daemon=True).start()
            with suppress(*DEAD):
                return getattr(ServerProxy(url), method)(*arguments)
        finally:
            done.set()
            process.kill()
            process.wait()
    raise Fault(0, f"A task of {module} died {ATTEMPTS[method]} times.")


def main(application, source, output, n):
    job = {"application": application, "folder": os.path.join(output, "_work"), "reducers": n}
    with open(source, "rb") as file:
        lines = len(file.read().splitlines())

    def map_task(task):
        first, last = lines * task // n + 1, lines * (task + 1) // n
        piece = {"file": source, "first_line": first, "last_line": last}
        return run_task("mapper_server", "map", job, [piece] if first <= last else [])

    def reduce_task(region):
        locations = [reply["regions"][region] for reply in mapped]
        reply = run_task("reducer_server", "reduce", job, region, locations)
        os.replace(reply["file"], os.path.join(output, f"part-{region:05d}"))

    with ThreadPoolExecutor(n) as pool:
        mapped = list(pool.map(map_task, range(n)))
        list(pool.map(reduce_task, range(n)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:4], int(sys.argv[4]))
    except Fault as fault:
        sys.exit(fault.faultString)
