"""What happens in a job: its events, the log of them, and the state that they add up to.

    the master --event--> Log --+--> JobState.apply()
                                +--> each listener, with the event and the state
                                +--> a line for _job/events.jsonl

Whatever shows a job or judges it reads that one state, so no two of them can disagree.
"""
