#!/usr/bin/env bash
# Builds snug, then compiles and runs a small network.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_toolchain
build snug-compile snug-run
PATH=$SNUG_BUILD_DIR/bin:$PATH

step "Compiling examples/strokes.mlir"
snug-compile examples/strokes.mlir -o "$SNUG_BUILD_DIR/strokes.snug"

step "Running it on examples/stroke.txt"
cat examples/stroke.txt
python3 examples/classify_stroke.py "$SNUG_BUILD_DIR/strokes.snug" examples/stroke.txt
