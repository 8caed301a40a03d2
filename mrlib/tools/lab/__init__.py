"""The two labs: in one a student writes a master, and in the other a worker.

handout.py   --lab: the assignment and the skeleton, from originals/
marking.py   --lab-check: one student's result, or a gradebook for a class
results.py   what a check finds, and how that is told
roll.py      which processes of a check are alive
master/      the check of a master, which gives it servers that misbehave
worker/      the check of a worker, which plays its master
"""
