"""--resume: keeping the tasks that an unfinished run finished.  A reader can skip this folder.

A finished task is kept only if everything that it depended on is the same.  What cannot be
compared counts as changed.

    journal.py    writes down each winner, and what its phase depended on
    grounds.py    finds what a phase depends on: the job, its values and its commands' files
    outside.py    finds the files, folders and environment variables that it depends on
    scripts.py    finds a command's files
    source.py     compares the user's source files with the copies that the workers ran
    rule.py       decides, from all that, which winners are kept
"""
