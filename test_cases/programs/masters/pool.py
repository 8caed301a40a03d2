"""A right master for the lab: many small tasks, servers that are used again, and one loop."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from xmlrpc.client import Fault, ServerProxy


class Server:
    def __init__(self, module):
        command = [sys.executable, "-m", module]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        stack.callback(self.process.kill)
        self.url = self.process.stdout.readline().decode().strip()
        self.task = self.call = self.poll = self.progress = self.heard = None

    def is_stuck(self):
        if self.poll and self.poll.done():
            if not self.poll.exception() and self.poll.result()["progress"] != self.progress:
                self.progress, self.heard = self.poll.result()["progress"], time.monotonic()
            self.poll = None
        self.poll = self.poll or threads.submit(ServerProxy(self.url).status)
        return time.monotonic() - self.heard > 3


def leave(status, message=""):
    """sys.exit() would wait for the pool's threads, and a call may never end."""
    print(message, flush=True)
    stack.close()
    os._exit(status)


def run_phase(module, method, tasks):
    waiting, replies = list(range(len(tasks))), {}
    deaths = Counter()
    servers = [Server(module) for _ in range(n)]
    while len(replies) < len(tasks):
        time.sleep(0.05)
        for index, server in enumerate(servers):
            if not server.call and waiting:
                server.task, server.heard = waiting.pop(), time.monotonic()
                function = getattr(ServerProxy(server.url), method)
                server.call = threads.submit(function, *tasks[server.task])
            elif not server.call or (not server.call.done() and not server.is_stuck()):
                continue
            elif server.call.done() and isinstance(server.call.exception(), Fault):
                leave(3, server.call.exception().faultString)
            elif not server.call.done() or server.call.exception():
                server.process.kill()
                deaths[server.task] += 1
                if deaths[server.task] == 4:
                    leave(1, f"Task {server.task} of {module} died 4 times.")
                waiting.append(server.task)
                servers[index] = Server(module)
            else:
                replies[server.task], server.call = server.call.result(), None
    return [replies[task] for task in range(len(tasks))]


application, source, output = sys.argv[1:4]
n = int(sys.argv[4])
threads = ThreadPoolExecutor(100)
with ExitStack() as stack:
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    job = {"application": application, "folder": folder, "reducers": n}
    firsts = range(1, len(Path(source).read_bytes().splitlines()) + 1, 100)
    splits = [[{"file": source, "first_line": first, "last_line": first + 99}] for first in firsts]
    mapped = run_phase("mapper_server", "map", [(job, split) for split in splits])
    regions = [(job, r, [reply["regions"][r] for reply in mapped]) for r in range(n)]
    Path(output).mkdir(exist_ok=True)
    for region, reply in enumerate(run_phase("reducer_server", "reduce", regions)):
        shutil.move(reply["file"], Path(output, f"part-{region:05d}"))
    leave(0)
