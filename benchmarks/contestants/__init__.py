"""Programs that are timed whole:  python PROGRAM WORKLOAD INPUT OUTPUT [ARGUMENTS]

Each writes its answer to OUTPUT/part-*, as lines of key<TAB>value.  Each stands
alone, because the frameworks copy a job's file to their workers.
"""
