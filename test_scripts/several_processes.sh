#!/usr/bin/env bash
# The three counting applications with several mappers and reducers.
exec bash "$(dirname "${BASH_SOURCE[0]}")/../test.sh" -v test_cases/test_scenarios.py::test_several_processes "$@"
