#!/usr/bin/env bash
# The three counting applications, with a mapper and a reducer killed and relaunched.
exec bash "$(dirname "${BASH_SOURCE[0]}")/../test.sh" -v test_cases/test_scenarios.py::test_kill_switch "$@"
