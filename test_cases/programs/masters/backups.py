"""A right master for the lab, with backups: once one task is done, the rest get one."""

import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from xmlrpc.client import Fault, ServerProxy

processes = []


def watch(process, url, give_up):
    """Each sign of progress sets a new timer."""
    progress, timer = None, threading.Timer(3, give_up)
    timer.start()
    while process.poll() is None:
        with suppress(Exception):
            if (now := ServerProxy(url).status()["progress"]) != progress:
                timer.cancel()
                progress, timer = now, threading.Timer(3, give_up)
                timer.start()
        time.sleep(0.2)


def call(process, method, arguments, task, news):
    first = threading.Lock()

    def end(outcome=None):
        if first.acquire(blocking=False):
            process.kill()
            news.put((task, outcome))

    try:
        url = process.stdout.readline().decode().strip()
        threading.Thread(target=watch, args=(process, url, end), daemon=True).start()
        end(getattr(ServerProxy(url), method)(*arguments))
    except Exception as error:
        end(error)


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
        if not isinstance(outcome, dict):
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
    reduce_tasks = [(job, r, [reply["regions"][r] for reply in mapped]) for r in range(n)]
    for region, reply in enumerate(run_phase("reducer_server", "reduce", reduce_tasks)):
        os.replace(reply["file"], os.path.join(output, f"part-{region:05d}"))


try:
    main(*sys.argv[1:4], int(sys.argv[4]))
finally:
    for process in processes:
        process.kill()
