"""A right master for the lab, with the paper's backup tasks.

As soon as one task of a phase is done, every other task gets a second attempt.
The first reply wins.  The losers run on until the master exits.
"""

import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from xml.parsers.expat import ExpatError
from xmlrpc.client import Fault, ServerProxy

DEAD = OSError, HTTPException, ExpatError
processes = []


def watch(process, url):
    progress, heard = None, time.monotonic()
    while process.poll() is None and time.monotonic() - heard < 3:
        time.sleep(0.2)
        with suppress(*DEAD):
            now = ServerProxy(url).status()["progress"]
            if now != progress:
                progress, heard = now, time.monotonic()
    process.kill()


def call(process, method, arguments, task, news):
    try:
        url = process.stdout.readline().decode().strip()
        threading.Thread(target=watch, args=(process, url), daemon=True).start()
        news.put((task, getattr(ServerProxy(url), method)(*arguments)))
    except (Fault, *DEAD) as error:
        news.put((task, error))
    process.kill()


def run_phase(module, method, tasks):
    news, replies, deaths = queue.Queue(), {}, [0] * len(tasks)

    def start_unfinished(numbers):
        for task in set(numbers) - set(replies):
            process = subprocess.Popen([sys.executable, "-m", module], stdout=subprocess.PIPE)
            processes.append(process)
            arguments = process, method, tasks[task], task, news
            threading.Thread(target=call, args=arguments, daemon=True).start()

    start_unfinished(range(len(tasks)))
    while len(replies) < len(tasks):
        task, outcome = news.get()
        if isinstance(outcome, Fault):
            sys.exit(outcome.faultString)
        if isinstance(outcome, Exception):
            deaths[task] += 1
            if deaths[task] == 4:
                sys.exit(f"Task {task} of {module} died 4 times.")
            start_unfinished([task])
        elif task not in replies:
            replies[task] = outcome
            if len(replies) == 1:
                start_unfinished(range(len(tasks)))
    return [replies[task] for task in range(len(tasks))]


def main(application, source, output, n):
    job = {"application": application, "folder": os.path.join(output, "_work"), "reducers": n}
    with open(source, "rb") as file:
        lines = len(file.read().splitlines())
    map_tasks = []
    for task in range(n):
        first, last = lines * task // n + 1, lines * (task + 1) // n
        piece = {"file": source, "first_line": first, "last_line": last}
        map_tasks.append((job, [piece] if first <= last else []))
    mapped = run_phase("mapper_server", "map", map_tasks)
    reduce_tasks = []
    for region in range(n):
        reduce_tasks.append((job, region, [reply["regions"][region] for reply in mapped]))
    for region, reply in enumerate(run_phase("reducer_server", "reduce", reduce_tasks)):
        os.replace(reply["file"], os.path.join(output, f"part-{region:05d}"))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:4], int(sys.argv[4]))
    finally:
        for process in processes:
            process.kill()
