"""--watch: the report, served while its job runs.  A reader can skip this file.

    the master's loop --events--> a deque --> the page's own JobState --> render() --> a browser
    the master's queue <--KillRequested------------ a POST from a Kill button <--------+

The page has a state of its own, built from the same events.  So the master only ever appends to
a deque, and no browser, however slow, can hold it up.  The server listens on loopback, and
answers only a URL that has its secret.
"""

import hmac
import math
import os
import socket
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from queue import Queue
from socketserver import ThreadingTCPServer
from typing import Any

from mrlib.base.names import REPORT
from mrlib.base.wording import say
from mrlib.history import events
from mrlib.history.state import JobState
from mrlib.output.workspace import Workspace
from mrlib.rpc.threads import in_thread
from mrlib.scheduling.news import KillRequested, News
from mrlib.views.boxes import button_name
from mrlib.views.markup import code
from mrlib.views.report import render

REFRESH_SECONDS = 0.25
RECENT_SECONDS = 2  # A browser that asked so lately is taken to be open.
FIRST_SECONDS = 5  # how long the master waits for a browser that it has opened
LAST_SECONDS = 3  # how long the master waits for an open page to fetch the final report
LINGER_SECONDS = 0.3  # and then for any others

MOST_STRANGERS = 32  # callers that have not shown the secret yet.  Each holds one of our files.

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_FOLLOWS_THE_JOB = (
    '<script defer src="live.js"></script>'
    '<noscript><meta http-equiv="refresh" content="1"></noscript>'
)


class LivePage:
    """A listener."""

    def __init__(self) -> None:
        self._events: deque[tuple[events.Event, float]] = deque()
        self._job = JobState()
        self._began = time.monotonic()
        self._lock = threading.Lock()  # among the page's own threads
        self._queues: list[Queue[News]] = []  # of each step's master
        self._pause = REFRESH_SECONDS
        self._last_asked = -math.inf
        self._has_been_asked = threading.Event()  # or no browser is coming
        self._is_over = threading.Event()
        self.has_shown_the_end = threading.Event()
        self._server = _Server(self)
        in_thread(self._server.serve_forever, 0.05)

    def __call__(self, event: events.Event, job: JobState) -> None:
        self._events.append((event, job.now))

    def add_step(self, news: "Queue[News]") -> None:
        """Take the queue of a step's master.  The first means that the job will really run."""
        self._queues.append(news)
        if len(self._queues) > 1:
            return
        say(f"Watch the job at {self._server.url}")
        if sys.stderr and sys.stderr.isatty():
            in_thread(self._open_a_browser)
            self._has_been_asked.wait(FIRST_SECONDS)

    def _open_a_browser(self) -> None:
        import webbrowser

        if not webbrowser.open(self._server.url):
            self._has_been_asked.set()

    def close(self) -> None:
        """Give an open page a moment to fetch the final report, and stop serving."""
        self._is_over.set()
        is_watched = time.monotonic() - self._last_asked < RECENT_SECONDS + self._pause
        self.catch_up()
        if is_watched and self._job.is_over and self.has_shown_the_end.wait(LAST_SECONDS):
            time.sleep(LINGER_SECONDS)
        self._server.shutdown()
        self._server.server_close()

    # The rest is for the server's threads.

    def catch_up(self) -> None:
        with self._lock:
            while self._events:
                self._job.apply(*self._events.popleft())

    def draw(self, after_a_pause: bool) -> tuple[str, bool]:
        """Return the page, and whether it is the final report."""
        self._last_asked = time.monotonic()
        self._has_been_asked.set()
        if after_a_pause:  # Here, since a browser slows the timers of a tab that is not in front.
            self._is_over.wait(self._pause)
        is_closing = self._is_over.is_set()
        self.catch_up()
        with self._lock:
            if is_closing and self._job.is_over:  # Until then, publishing may still fail.
                return render(self._job, foot=_farewell(self._job)), True
            start = time.monotonic()
            self._job.now = max(self._job.now, start - self._began)
            page = render(self._job, _FOLLOWS_THE_JOB, _farewell(self._job))
            # Drawing shares the interpreter with the master, so a large page is drawn seldom.
            self._pause = max(REFRESH_SECONDS, 10 * (time.monotonic() - start))
        return page, False

    def press(self, button: str) -> None:
        """Ask the master to kill an attempt.  If that has ended meanwhile, nothing happens."""
        self.catch_up()
        with self._lock:
            step = self._job.step
            for attempt in step.current.running if step.current else ():
                if button_name(step, attempt) == button:
                    self._queues[step.number - 1].put(KillRequested(attempt))


def _farewell(job: JobState) -> str:
    """Return what stays in sight once this server has gone.  Until then it is hidden."""
    output = Path(job.start.options.output)
    where = "The job was given no output folder, so no report is kept."
    if job.start.options.output and job.failure:
        where = f"The report is {code(Workspace(output).failed / REPORT)}."
    elif job.start.options.output:
        where = f"The output is in {code(output)}, and the report is {code(REPORT)} in that."
    if job.is_over:
        return f"<p id=farewell><b>The job is over,</b> so do not reload this page. {where}</p>"
    return (
        "<p id=farewell hidden><b>The master no longer answers,</b> so do not reload this page. "
        f"If it was killed, <code>--resume</code> goes on from there. If it finished: {where}</p>"
    )


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, page: LivePage) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.page = page
        self.strangers: deque[socket.socket] = deque()
        self.secret = os.urandom(16).hex()
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/"

    def process_request(self, request: Any, client_address: Any) -> None:
        """Make room for a caller by hanging up on the stranger that has dawdled longest."""
        self.strangers.append(request)
        with suppress(IndexError, OSError):  # That one may have just gone.
            if len(self.strangers) > MOST_STRANGERS:
                self.strangers.popleft().shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def service_actions(self) -> None:
        self.page.catch_up()  # so that events do not pile up while nobody is watching

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # A browser may go at any time.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5  # A caller that says nothing is dropped.

    def do_GET(self) -> None:
        wanted = self._wanted()
        if wanted in ("", "next"):
            html, is_final = self.server.page.draw(after_a_pause=wanted == "next")
            self._send(html.encode(), "text/html")
            if is_final:
                self.server.page.has_shown_the_end.set()
        elif wanted == "live.js":
            self._send(Path(__file__).with_suffix(".js").read_bytes(), "text/javascript")
        elif wanted is not None:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        wanted = self._wanted()
        if wanted is not None:
            self.server.page.press(wanted)
            self.send_response(HTTPStatus.SEE_OTHER)  # which takes a browser back to the page
            self.send_header("Location", "./")
            self.end_headers()

    def _wanted(self) -> str | None:
        """Return what follows the secret in the path.  Without it, refuse the caller."""
        secret, _, rest = self.path.removeprefix("/").partition("/")
        if hmac.compare_digest(secret.encode("utf-8", "replace"), self.server.secret.encode()):
            with suppress(ValueError):
                self.server.strangers.remove(self.request)
            return rest.partition("?")[0]
        self.send_error(HTTPStatus.FORBIDDEN)
        return None

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal is the user's."""
