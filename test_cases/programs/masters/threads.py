"""A right master for the lab: a thread for each task, and a new server for each attempt."""

import os
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from xmlrpc.client import Fault, ServerProxy

ATTEMPTS = {"map": 4, "reduce": 4}
PATIENCE = 3


def in_a_thread(function, *arguments):
    """A daemon, since a call may never end."""
    threading.Thread(target=function, args=arguments, daemon=True).start()


def poll(process, url, heard):
    """Note the time of each sign of progress."""
    progress = None
    while process.poll() is None:
        with suppress(Exception):
            now = ServerProxy(url).status()["progress"]
            if now != progress:
                progress = now
                heard.append(time.monotonic())
        time.sleep(0.2)


def call(url, method, arguments, outcomes):
    try:
        outcomes.put(getattr(ServerProxy(url), method)(*arguments))
    except Exception as error:
        outcomes.put(error)


def attempt(module, method, arguments, patience):
    """Return the reply, or the exception, or None if the server hung."""
    process = subprocess.Popen([sys.executable, "-m", module], stdout=subprocess.PIPE)
    try:
        url = process.stdout.readline().decode().strip()
        outcomes, heard = queue.Queue(), [time.monotonic()]
        in_a_thread(poll, process, url, heard)
        in_a_thread(call, url, method, arguments, outcomes)
        while time.monotonic() - heard[-1] < patience:
            with suppress(queue.Empty):
                return outcomes.get(timeout=0.2)
    finally:
        process.kill()


def run_task(module, method, *arguments):
    for _ in range(ATTEMPTS[method]):
        outcome = attempt(module, method, arguments, PATIENCE)
        if isinstance(outcome, Fault):
            raise outcome
        if isinstance(outcome, dict):
            return outcome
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


try:
    main(*sys.argv[1:4], int(sys.argv[4]))
except Fault as fault:
    sys.exit(fault.faultString)
