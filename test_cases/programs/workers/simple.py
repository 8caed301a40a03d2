"""A right worker for the lab: a file of JSON lines for each region, and a dict to group them."""

import json
import os
import runpy
import tempfile
import zlib
from socketserver import ThreadingMixIn
from xmlrpc.client import Fault
from xmlrpc.server import SimpleXMLRPCServer

state = {"progress": 0}


def load(job):
    for value in runpy.run_path(job["application"]).values():
        if isinstance(value, type) and hasattr(value, "map") and hasattr(value, "reduce"):
            return value()


def new_folder(job, task):
    """No other attempt writes here."""
    os.makedirs(job["folder"], exist_ok=True)
    return os.path.abspath(tempfile.mkdtemp(dir=job["folder"]))


def write(path, lines):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(lines)
    return {"file": path, "size": os.path.getsize(path)}


def lines_of(piece):
    with open(piece["file"], encoding="utf-8") as file:
        lines = [line.removesuffix("\n") for line in file]
    return lines[piece.get("first_line", 1) - 1 : piece.get("last_line")]


def map_task(job, split):
    application = load(job)
    regions = [[] for _ in range(job["reducers"])]
    for piece in split:
        for line in lines_of(piece):
            state["progress"] += 1  # a line
            for key, value in application.map(piece["file"], line):
                region = zlib.crc32(key.encode()) % len(regions)
                regions[region].append(json.dumps([key, value]) + "\n")
    folder = new_folder(job, split)
    locations = [write(f"{folder}/{number}.jsonl", lines) for number, lines in enumerate(regions)]
    return {"regions": locations}


def pairs_at(location):
    path = location["file"]
    if not os.path.exists(path) or os.path.getsize(path) != location["size"]:
        raise Fault(3, f"{path} is lost.")
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def reduce_task(job, region, locations):
    application = load(job)
    groups = {}
    for location in locations:
        for key, value in pairs_at(location):
            groups.setdefault(key, []).append(value)
    lines = []
    for key in sorted(groups):
        state["progress"] += 1  # a key
        pairs = list(application.reduce(key, groups[key]))
        lines += [f"{new_key}\t{value}\n" for new_key, value in pairs]
    return write(f"{new_folder(job, region)}/part", lines)


class Server(ThreadingMixIn, SimpleXMLRPCServer):
    pass


server = Server(("127.0.0.1", 0), logRequests=False)
server.register_function(map_task, "map")
server.register_function(reduce_task, "reduce")
server.register_function(lambda: state, "status")
print(f"http://127.0.0.1:{server.server_address[1]}", flush=True)
server.serve_forever()
