#!/usr/bin/env bash
# The three counting applications with one mapper and one reducer.
exec bash "$(dirname "${BASH_SOURCE[0]}")/../test.sh" -v test_cases/test_scenarios.py::test_one_process "$@"
