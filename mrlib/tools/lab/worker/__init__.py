"""The check of a student's worker.

stages.py    runs each case of each stage
cases.py     the cases: what the check calls, and what it expects
trial.py     the master's part in one case
server.py    one process of the student's worker, seen from outside
probe.py     the application that the worker is given
"""
