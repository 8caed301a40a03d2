"""The lab, in which a student writes a master.

stages.py    --lab-check: runs a master in each case of each stage, and reports
cases.py     the cases, and how each is judged
runs.py      one run of a master, and what it left behind
roll.py      which processes of a run are alive
probe.py     the application that the master is given.  It misbehaves on cue.
deaths.py    how the probe ends its server
cues.py      what the check tells the probe, and what the probe tells the check
"""
