"""--grade: checking a class's submissions.

grading.py       the whole class, with a process for each submission
submissions.py   in that process: a verdict for one, whatever it does
scripts.py       the same for a run.sh
handins.py       finding the file to run among those that were handed in
gradebook.py     writing the rows
timed.py         a time limit for another process
deadline.py      a time limit within this one
"""
