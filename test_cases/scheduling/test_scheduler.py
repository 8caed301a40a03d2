"""The scheduler and the fault plan, with no process and no sleep."""

import random
import sys
from collections import Counter
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from mapreduce import Call, MapReduceError, Master
from mrlib.base.kinds import DeathKind, Killer, Outcome, Phase
from mrlib.base.options import Options
from mrlib.base.records import Attempt, RecordName
from mrlib.engines.engine import Death
from mrlib.history.events import AttemptEnded
from mrlib.rpc.job_struct import JobStruct
from mrlib.scheduling import failures
from mrlib.scheduling.fault_plan import FaultPlan
from mrlib.scheduling.scheduler import AwakeClock, Scheduler


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def mappers(clock, **options):
    return Scheduler("map", Options(**{"task_timeout": 0, **options}), clock)


def launch_all(scheduler):
    attempts = list(iter(scheduler.next_attempt, None))
    for attempt in attempts:
        scheduler.launched(attempt)
    return attempts


def numbers(attempts):
    return [attempt[1:] for attempt in attempts]


def overdue(scheduler):
    return list(filter(scheduler.is_overdue, scheduler.running))


@pytest.mark.parametrize("seed", range(10))
def test_one_winner_bounded_attempts_and_always_an_end(seed):
    dice = random.Random(seed)
    endings = Counter()
    for _ in range(100):
        tasks, most, clock = dice.randint(1, 6), dice.randint(1, 5), Clock()
        backups = dice.random() < 0.5
        at_once = dice.randint(1, 6)
        options = {"max_attempts": most, "task_timeout": 4, "backups": backups}
        scheduler = mappers(clock, N=at_once, map_tasks=tasks, **options)
        fates, tries, wins, hopeless = {}, Counter(), Counter(), []
        while not scheduler.finished and not hopeless:
            assert clock.now < 1000
            for attempt in launch_all(scheduler):
                assert not wins[attempt.task]
                tries[attempt.task] += 1
                fate = dice.choice(["win", "win", "win", "die", "hang"])
                fates[attempt] = fate, clock.now + dice.choice([1, 2, 20])
            assert len(fates) <= at_once
            assert max(Counter(attempt.task for attempt in fates).values()) <= 1 + backups
            clock.now += 1
            for attempt in dice.sample(list(fates), len(fates)):
                fate, when = fates.get(attempt, ("hang", 0))
                if fate == "hang":
                    continue
                if when > clock.now:
                    scheduler.heard_from(attempt)
                    continue
                del fates[attempt]
                if fate == "win":
                    wins[attempt.task] += 1
                    for loser in scheduler.succeeded(attempt, {}):
                        del fates[loser]
                elif not scheduler.failed(attempt):
                    hopeless.append(attempt.task)
            for attempt in overdue(scheduler):
                assert fates.pop(attempt)[0] == "hang"
                if not scheduler.failed(attempt):
                    hopeless.append(attempt.task)
            assert set(scheduler.running) == set(fates)
        assert max(tries.values()) <= most
        assert all(tries[task] == most and not wins[task] for task in hopeless)
        assert hopeless or (wins == dict.fromkeys(range(tasks), 1) and not fates)
        endings[bool(hopeless)] += 1
    assert min(endings[True], endings[False]) > 5


@pytest.mark.parametrize(("backups", "expected"), [(False, []), (True, [(2, 2)])])
def test_only_a_straggler_gets_a_backup_and_only_when_most_are_done(backups, expected):
    clock = Clock()
    scheduler = mappers(clock, N=3, backups=backups)
    first, second, _ = launch_all(scheduler)
    clock.now = 10
    scheduler.succeeded(first, {})
    clock.now = 20
    assert not launch_all(scheduler)
    scheduler.succeeded(second, {})
    assert not launch_all(scheduler)
    clock.now = 1e6
    assert numbers(launch_all(scheduler)) == expected
    assert not overdue(scheduler)


def test_lost_input_costs_a_task_none_of_its_attempts():
    scheduler = mappers(Clock(), N=2, max_attempts=1)
    scheduler.succeeded(launch_all(scheduler)[0], {})
    scheduler.start_over()
    assert numbers(launch_all(scheduler)) == [(0, 2), (1, 2)]


def test_a_launch_and_an_import_get_grace_but_not_for_ever():
    scheduler = mappers(clock := Clock(), N=1, task_timeout=1)
    attempt = scheduler.next_attempt()
    clock.now = 29
    assert not overdue(scheduler)
    scheduler.launched(attempt)
    for clock.now in range(30, 100):
        scheduler.heard_from(attempt, is_starting=True)
        assert bool(overdue(scheduler)) == (clock.now >= 60)


def test_time_that_the_master_slept_is_not_counted():
    awake = AwakeClock(clock := Clock())
    for clock.now in 0.25, 0.5, 5000, 5000.25:
        now = awake()
    assert now == 1.25


def test_a_task_costs_the_same_however_many_there_are():
    def steps_for_each(tasks):
        scheduler, steps = mappers(Clock(), N=4, map_tasks=tasks, backups=True), []
        sys.settrace(trace := lambda *event: steps.append(None) or trace)
        try:
            while not scheduler.finished:
                for attempt in launch_all(scheduler):
                    scheduler.succeeded(attempt, {})
        finally:
            sys.settrace(None)
        return len(steps) / tasks

    assert 10 < steps_for_each(2000) < 1.1 * steps_for_each(20)


def test_a_plan_depends_on_the_seed_alone_and_spares_last_attempts():
    attempts = [(p, task, n) for p in ("map", "reduce") for task in range(9) for n in (1, 2, 3, 4)]

    def plan(order, **options):
        faults = FaultPlan(Options(N=9, **options))
        return {attempt: kind for attempt in order if (kind := faults.fault(*attempt))}

    chaotic = plan(attempts, chaos=0.5, seed=1)
    assert chaotic == plan(attempts[::-1], chaos=0.5, seed=1) != plan(attempts, chaos=0.5, seed=2)
    assert set(chaotic.values()) == {"kill", "hang", "slow", "tear", "drop", "lose"}
    assert {number for _, _, number in chaotic} == {1, 2, 3}
    kills = [tuple(plan(attempts, kill_random=True, seed=seed)) for seed in range(20)]
    assert all([(p, n) for p, _, n in each] == [("map", 1), ("reduce", 1)] for each in kills)
    assert len(set(kills)) > 10


def test_reducers_that_start_over_after_lost_output_get_their_attempts_back():
    scheduler = Scheduler("reduce", Options(N=1, max_attempts=2), Clock())
    launch_all(scheduler)
    scheduler.start_over()
    (attempt,) = launch_all(scheduler)
    assert scheduler.failed(attempt)


@pytest.mark.parametrize("kind", [DeathKind.KILLED, DeathKind.CRASHED])
def test_only_a_crash_is_blamed_on_a_record(kind):
    history = failures.FailureHistory(Options(skip_bad_records=1), is_from_command_line=False)
    record = RecordName("0:7", "on line 7")
    for number in 1, 2, 3:
        attempt = Attempt(Phase.MAP, 0, number)
        history.instruct(attempt, JobStruct("App", ".", Options()))
        failure = failures.of_death(attempt, Death(kind, "it ended", 1, record=record))
        history.add(attempt, failure)
    with nullcontext() if kind is DeathKind.CRASHED else pytest.raises(MapReduceError):
        assert history.record_to_skip(attempt, failure) == record


@pytest.mark.parametrize("killer", [None, Killer.BUTTON])
def test_a_winner_that_was_killed_as_it_replied_is_not_reused(killer):
    attempt, worker = Attempt(Phase.MAP, 0, 1), Mock(**{"has_ended.return_value": False})
    master = Master(Mock(options=Options(reuse_workers=True)), lambda phase: "new", None, Mock())
    call = master.calls[attempt] = Call(attempt, None, None, worker)
    call.killer = killer
    master.end(call, AttemptEnded(attempt, Outcome.WON))
    assert master.servers.take(Phase.MAP) == ("new" if killer else worker)
