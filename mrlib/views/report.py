"""The report: a job's state as a page, whether the job is running or over.

The last one is stored as _job/report.html, which has no script and needs no network.  This
file lays the page out.  picture.py, timeline.py, data_flow.py and shuffle.py draw its larger
sections, and markup.py keeps users' text as text.
"""

import shlex
from collections.abc import Mapping
from pathlib import Path

from mrlib.base.kinds import OutputFormat
from mrlib.base.names import BLANK
from mrlib.base.options import INPUT_FORMATS
from mrlib.base.records import worker_name
from mrlib.base.wording import plural
from mrlib.history.state import JobState, StepState
from mrlib.views import advice, data_flow, shuffle, timeline, words
from mrlib.views.markup import alert, attribute, block, code, note, table, text

_PAGE = """\
<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{head}
<title>{title}</title><style>
{style}</style></head>
<body>
{body}
</body></html>
"""

_NOTHING_BUT_STYLE = (
    """<meta http-equiv="Content-Security-Policy" """
    """content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render(job: JobState, head: str = _NOTHING_BUT_STYLE, foot: str = "") -> str:
    title = _title(job)
    sections = [f"<h1>{text(title)}</h1>", _alerts(job), note(f"Started at {job.start.date}")]
    style = _style("report.css")
    if job.start.options.watch:
        from mrlib.views.picture import picture

        sections.insert(2 if job.failure else 1, picture(job))
        style += _style("picture.css")
    for step in job.steps:
        sections += _step(step, job)
    if job.step_count > 1:
        sections.append(_counters("Counters of the whole pipeline", job.counters, job.step))
    sections += [_command(job), foot]
    # Each keeps its place even while it is empty, so a page that follows a job stays steady.
    body = "\n".join(f"<section>{section}</section>" for section in sections)
    return _PAGE.format(head=head, title=attribute(title), style=style, body=body)


def _style(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _title(job: JobState) -> str:
    planned = ", ".join(filter(None, [step.plan.application for step in job.steps]))
    name = job.start.options.application or planned or "MapReduce job"
    if not job.is_over:
        if job.step.name:
            step = f"Step {job.step.number} of {job.step_count}, {job.step.name}"
            return f"{step}. The whole job has been running for {job.now:.0f} s"
        return f"{name}: running for {job.now:.0f} s"
    if not job.failure:
        return f"{name}: finished in {job.now:.2f} s"
    how = "interrupted" if job.failure.interrupted else "failed"
    return f"{name}: {how} after {job.now:.2f} s"


def _alerts(job: JobState) -> str:
    html = ""
    if job.failure:
        html += block(job.failure.error, "error")
    if job.failure and job.failure.kept_tasks:
        tasks = plural(job.failure.kept_tasks, "finished task")
        html += alert(f"The work of {tasks} is kept. The end of this page says how to go on.")
    for message in job.warnings:
        html += alert(f"<b>Warning:</b> {text(message)}")
    for event in job.not_kept:
        html += alert(text(words.must_run_again(event)))
    return html


def _step(step: StepState, job: JobState) -> list[str]:
    heading = ""
    if step.name:
        name = f"Step {step.number} of {job.step_count}: {text(step.name)}"
        heading = f"<h1 class=step>{name}</h1>"
    tips = [alert(text(sentence)) for sentence in advice.about_time(step)]
    return [
        heading + _facts(step),
        timeline.queue(step, has_failed=bool(job.failure and not job.failure.interrupted)),
        timeline.timeline(step, job.now),
        _kept(step),
        "".join(tips),
        "".join(alert(text(words.explain_loss(event))) for event in step.losses),
        timeline.failures(step),
        data_flow.follow_the_data(step),
        shuffle.shuffle(step),
        shuffle.load(step),
        _skipped(step),
        _counters("Counters", step.counters, step),
    ]


def _facts(step: StepState) -> str:
    options = step.options
    facts = [plural(options.N, "mapper")]
    if options.map_tasks:
        facts.append(plural(options.map_tasks, "map task"))
    facts.append(plural(options.regions, "reducer"))
    facts.append(plural(len(step.attempts()), "attempt"))
    if options.regions:
        facts.append(f"storage={options.storage}")
    facts.append(f"engine={options.engine}")
    return note(" · ".join(facts))


def _kept(step: StepState) -> str:
    names = []
    for phase in step.phases:
        names += [worker_name(phase.phase, task) for task in phase.kept]
    if not names:
        return ""
    listed = f"<p id=kept>{plural(len(names), 'task')}: {', '.join(names)}.</p>"
    return f"<h2>Kept from an earlier run</h2>{listed}{note(words.NOT_COMPARED)}"


def _skipped(step: StepState) -> str:
    rows = [[text(each.place), code(each.record), code(each.error)] for each in step.skipped()]
    if not rows:
        return ""
    return f"<h2>Skipped records</h2>{table(['Place', 'Record', 'Error'], rows)}"


def _counters(heading: str, counters: Mapping[str, float], step: StepState) -> str:
    idle = () if step.options.regions else ("reduce_input_groups", "reduce_output_records")
    rows = [[code(name), f"{total:,}"] for name, total in counters.items() if name not in idle]
    if not rows:
        return ""
    return f"<h2>{heading}</h2>{table(['Counter', 'Total'], rows, numbers=[1])}"


def _command(job: JobState) -> str:
    """Say how to run the job again.  If work was kept, that must not throw it away."""
    resumes = bool(job.failure and job.failure.kept_tasks)
    heading = "To go on from the kept work" if resumes else "To repeat this run"
    start = job.start
    if not start.command:
        how = "It was started from Python. Give the same application and parameters these options."
        return f"<h2>{heading}</h2>{note(how)}<pre>{text(_keywords(job, resumes))}</pre>"
    command = list(start.command)
    if start.repeat and "--seed" not in command:
        command += ["--seed", str(start.options.seed)]
    if resumes and not start.options.resume:
        command.append("--resume")
    html = f"<h2>{heading}</h2>"
    if any(word.endswith(BLANK) for word in command):
        html += note(
            f"A value may be a secret, so it is not kept. The command will not run until you have "
            f"put it in the place of {code(BLANK)}."
        )
    return f"{html}<pre>{text(shlex.join(command))}</pre>"


def _keywords(job: JobState, resumes: bool) -> str:
    options = job.start.options
    keywords = options.given()
    if options.faults:
        keywords["faults"] = ",".join(map(str, options.faults))
    if not job.start.repeat:
        keywords.pop("seed", None)
    if resumes:
        keywords["resume"] = True
    # These formats come with the kind of application, and no keyword can name them.
    if options.input_format not in INPUT_FORMATS:
        del keywords["input_format"]
    if options.output_format == OutputFormat.BYTES:
        del keywords["output_format"]
    return ", ".join(f"{name}={value!r}" for name, value in keywords.items())
