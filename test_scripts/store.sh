#!/usr/bin/env bash
# Plain functions, over the Data Service and the key-value store.
exec bash "$(dirname "${BASH_SOURCE[0]}")/../test.sh" -v test_cases/application/test_functions.py "$@"
