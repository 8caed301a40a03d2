"""Programs that are timed whole:  python PROGRAM WORKLOAD INPUT OUTPUT [ARGUMENTS]

Each writes its answer to OUTPUT/part-*, as lines of key<TAB>value.  The jobs that
several of them run are in ordinary.py.
"""
