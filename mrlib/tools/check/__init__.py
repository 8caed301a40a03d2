"""--check and --expect: running a job in many ways, and comparing the answers.

check.py         the whole check
checker.py       the trials of one step
                 (three have files of their own: one_process.py, partitioner.py, script_mistakes.py)
trials.py        running one trial
variations.py    what a trial changes in the workers
causes.py        what a student is told
verdicts.py      what a check has found
answers.py       an answer as lines
likeness.py      when two values count as the same
matching.py      pairing the lines of two answers
differences.py   putting what is left over into words
credit.py        a score for it
"""
