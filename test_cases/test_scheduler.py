"""The scheduler and the fault plan, with no process and no sleep."""

import random
from collections import Counter

import pytest

from mrlib.base.options import Options
from mrlib.cluster.faults import FaultPlan
from mrlib.cluster.scheduler import Scheduler, Ticket


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def launch_all(scheduler):
    tickets = list(iter(scheduler.next_attempt, None))
    for ticket in tickets:
        scheduler.heard_from(ticket, launched=True)
    return tickets


@pytest.mark.parametrize("seed", range(10))
def test_one_winner_bounded_attempts_and_always_an_end(seed):
    dice = random.Random(seed)
    endings = Counter()
    for _ in range(100):
        tasks, most, clock = dice.randint(1, 6), dice.randint(1, 5), Clock()
        backups = dice.random() < 0.5
        scheduler = Scheduler(tasks, max_attempts=most, timeout=4, backups=backups, clock=clock)
        fates, tries, wins, hopeless = {}, Counter(), Counter(), []
        while not scheduler.finished and not hopeless:
            assert clock.now < 1000
            for ticket in launch_all(scheduler):
                assert not wins[ticket.task]
                tries[ticket.task] += 1
                fate = dice.choice(["win", "win", "win", "die", "hang"])
                fates[ticket] = fate, clock.now + dice.choice([1, 2, 20])
            assert max(Counter(task for task, _ in fates).values()) <= 1 + backups
            clock.now += 1
            for ticket in dice.sample(list(fates), len(fates)):
                fate, when = fates.get(ticket, ("hang", 0))
                if fate == "hang":
                    continue
                if when > clock.now:
                    scheduler.heard_from(ticket)
                    continue
                del fates[ticket]
                if fate == "win":
                    wins[ticket.task] += 1
                    for loser in scheduler.succeeded(ticket):
                        del fates[loser]
                elif not scheduler.failed(ticket):
                    hopeless.append(ticket.task)
            for ticket in scheduler.overdue():
                assert fates.pop(ticket)[0] == "hang"
                if not scheduler.failed(ticket):
                    hopeless.append(ticket.task)
            assert set(scheduler.running) == set(fates)
        assert max(tries.values()) <= most
        assert all(tries[task] == most and not wins[task] for task in hopeless)
        assert hopeless or (wins == dict.fromkeys(range(tasks), 1) and not fates)
        endings[bool(hopeless)] += 1
    assert min(endings[True], endings[False]) > 5


@pytest.mark.parametrize(("backups", "expected"), [(False, []), (True, [Ticket(2, 2)])])
def test_only_a_straggler_gets_a_backup_and_only_when_most_are_done(backups, expected):
    clock = Clock()
    scheduler = Scheduler(3, max_attempts=4, backups=backups, clock=clock)
    first, second, _ = launch_all(scheduler)
    clock.now = 10
    scheduler.succeeded(first)
    clock.now = 20
    assert not launch_all(scheduler)
    scheduler.succeeded(second)
    assert not launch_all(scheduler)
    clock.now = 1e6
    assert launch_all(scheduler) == expected
    assert not scheduler.overdue()


def test_lost_input_costs_a_task_none_of_its_attempts():
    scheduler = Scheduler(2, max_attempts=1, clock=Clock())
    scheduler.succeeded(launch_all(scheduler)[0])
    scheduler.start_over()
    assert launch_all(scheduler) == [Ticket(0, 2), Ticket(1, 2)]


def test_a_plan_depends_on_the_seed_alone_and_spares_last_attempts():
    attempts = [(p, task, n) for p in ("map", "reduce") for task in range(9) for n in (1, 2, 3, 4)]

    def plan(order, **options):
        faults = FaultPlan(Options(N=9, **options))
        return {attempt: kind for attempt in order if (kind := faults.fault(*attempt))}

    chaotic = plan(attempts, chaos=0.5, seed=1)
    assert chaotic == plan(attempts[::-1], chaos=0.5, seed=1) != plan(attempts, chaos=0.5, seed=2)
    assert set(chaotic.values()) == {"kill", "hang", "slow", "tear"}
    assert {number for _, _, number in chaotic} == {1, 2, 3}
    kills = [tuple(plan(attempts, kill_random=True, seed=seed)) for seed in range(20)]
    assert all([(p, n) for p, _, n in each] == [("map", 1), ("reduce", 1)] for each in kills)
    assert len(set(kills)) > 10
