"""A right master for the lab: many small tasks, servers that are used again, and one loop."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from xmlrpc.client import Fault, ServerProxy


class Server:
    def __init__(self, module):
        command = [sys.executable, "-m", module]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        stack.callback(self.process.kill)
        self.url = self.process.stdout.readline().decode().strip()
        self.task = self.call = self.progress = self.heard = None

    def is_stuck(self):
        with suppress(Exception):
            progress = ServerProxy(self.url).status()["progress"]
            if progress != self.progress:
                self.progress, self.heard = progress, time.monotonic()
        return time.monotonic() - self.heard > 3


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
            elif server.call and not server.call.done():
                if server.is_stuck():
                    server.process.kill()
            elif server.call and isinstance(server.call.exception(), Fault):
                print(server.call.exception().faultString)
                sys.exit(3)
            elif server.call and server.call.exception():
                deaths[server.task] += 1
                if deaths[server.task] == 4:
                    sys.exit(f"Task {server.task} of {module} died 4 times.")
                waiting.append(server.task)
                servers[index] = Server(module)
            elif server.call:
                replies[server.task], server.call = server.call.result(), None
    return [replies[task] for task in range(len(tasks))]


application, source, output = sys.argv[1:4]
n = int(sys.argv[4])
threads = ThreadPoolExecutor(4 * n)
with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
    job = {"application": application, "folder": folder, "reducers": n}
    firsts = range(1, len(Path(source).read_bytes().splitlines()) + 1, 100)
    splits = [[{"file": source, "first_line": first, "last_line": first + 99}] for first in firsts]
    mapped = run_phase("mapper_server", "map", [(job, split) for split in splits])
    regions = [(job, r, [reply["regions"][r] for reply in mapped]) for r in range(n)]
    Path(output).mkdir(exist_ok=True)
    for region, reply in enumerate(run_phase("reducer_server", "reduce", regions)):
        shutil.move(reply["file"], Path(output, f"part-{region:05d}"))
