"""What is built on the engine.  A job runs without this folder.

Only the command line and the public API name a tool, and only when it is asked for.

    check/        --check: runs a job in many ways, and compares the answers
    grading/      --expect and --grade: a verdict for one submission, and a class's gradebook
    lab/          --lab and --lab-check: the assignments, and their checks
    hadoop/       Hadoop's command line, and the commands that --hadoop makes
    template.py   --new
    explain.py    --explain
    show.py       --show
"""
