"""What shows a job.  All of it reads the job's state, from history/, and changes nothing.

On the terminal:

    narration.py       the job's story
    progress_line.py   how far a phase has come

As a page:

    report.py          the whole page, whether the job is running or over
    timeline.py        a bar for each attempt
    shuffle.py         each reducer's load
    data_flow.py       some pairs, from the input to the output
    notebook.py        a JobResult, in a notebook

With --watch:

    live.py            serving that page
    picture.py         its first screen, with a headline from news.py
    boxes.py           each worker in the picture, at a place from layout.py

They share the phrases of words.py, the findings of advice.py and the HTML of markup.py.
"""
