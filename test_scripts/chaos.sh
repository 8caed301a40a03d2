#!/usr/bin/env bash
# chaos.sh [RUNS [FIRST_SEED]]: jobs under random faults, each compared with the sequential answer.
exec "${PYTHON:-python3}" "$(dirname "${BASH_SOURCE[0]}")/../test_cases/chaos.py" "$@"
