"""A right worker for the lab: one file of sorted runs for each attempt, and a merge."""

import hashlib
import heapq
import pickle
import runpy
import uuid
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from socketserver import ThreadingMixIn
from xmlrpc.client import Fault
from xmlrpc.server import SimpleXMLRPCServer

BY_KEY = itemgetter(0)


def application_of(job):
    names = runpy.run_path(job["application"])
    classes = [each for each in names.values() if isinstance(each, type)]
    return next(each for each in classes if {"map", "reduce"} <= set(dir(each)))()


def new_file(job):
    folder = Path(job["folder"]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / uuid.uuid4().hex


def digest(data):
    return hashlib.sha256(data).hexdigest()


def run_at(location):
    try:
        with open(location["file"], "rb") as file:
            file.seek(location["start"])
            data = file.read(location["length"])
    except OSError:
        data = b""
    if digest(data) != location["digest"]:
        raise Fault(3, f"{location['file']} is missing or damaged.")
    return pickle.loads(data)


class Worker:
    progress = 0

    def status(self):
        return {"progress": self.progress}

    def map(self, job, split):
        application = application_of(job)
        runs = [[] for _ in range(job["reducers"])]
        for piece in split:
            with open(piece["file"], encoding="utf-8") as file:
                for line in islice(file, piece.get("first_line", 1) - 1, piece.get("last_line")):
                    for pair in application.map(Path(file.name).name, line.rstrip("\n")):
                        runs[int(digest(pair[0].encode()), 16) % len(runs)].append(pair)
                    self.progress += 1
        locations = []
        with open(new_file(job), "wb") as file:
            for run in runs:
                data = pickle.dumps(sorted(run, key=BY_KEY))
                place = {"file": file.name, "start": file.tell(), "length": len(data)}
                locations.append({**place, "digest": digest(data)})
                file.write(data)
        return {"regions": locations}

    def reduce(self, job, region, locations):
        application = application_of(job)
        merged = heapq.merge(*map(run_at, locations), key=BY_KEY)
        with open(new_file(job), "w", encoding="utf-8") as part:
            for key, pairs in groupby(merged, BY_KEY):
                for pair in application.reduce(key, [value for _, value in pairs]):
                    print(*pair, sep="\t", file=part)
                self.progress += 1
        return {"file": part.name}


class Server(ThreadingMixIn, SimpleXMLRPCServer):
    pass


server = Server(("127.0.0.1", 0))
server.register_instance(Worker())
print(f"http://127.0.0.1:{server.server_address[1]}/", flush=True)
server.serve_forever()
