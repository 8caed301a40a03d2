"""The check of a student's master.

stages.py    runs a master in each case of each stage
cases.py     the cases
judges.py    how a run is judged
runs.py      one run of a master, and what it left behind
probe.py     the application that the master is given.  It misbehaves on cue.
deaths.py    how the probe ends its server, or takes it out of reach
cues.py      what the check tells the probe, and what the probe tells the check
"""
