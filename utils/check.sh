#!/usr/bin/env bash
# Builds everything, then runs all the tests and the linters.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# The test of the HTML report opens it in a browser, and lit's time limit needs psutil.
install_toolchain chromium python3-psutil
build

step "Unit and lit tests"
run_ctest

step "End-to-end tests"
use_python_environment
pytest test/e2e --numprocesses="$(nproc)" --dist=worksteal

utils/sanitize.sh
utils/lint.sh
