#!/usr/bin/env bash
# Installs the wheel, and the last commit by its git URL, in fresh virtual environments, and compiles
# and runs a model in each. Either takes a full build: check_packages.sh [wheel|git|FILE.whl]...
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

routes=("$@")
((${#routes[@]})) || routes=(wheel git)
install_toolchain python3-venv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Nothing may lead back to this checkout. pip deletes its own build tree.
unset PYTHONPATH SNUG_BUILD_DIR

check_installation() (
  cd "$1"
  PATH=$1/bin:/usr/bin:/bin
  cp "$SOURCE_DIR"/examples/{strokes.mlir,stroke.txt} .
  python - <<'END'
import numpy as np
import snug

rows = open("stroke.txt").read().split()
picture = np.float32([[[[pixel == "#" for pixel in row] for row in rows]]])
snug.compile("strokes.mlir").save("strokes.snug")
[scores] = snug.load("strokes.snug")(picture)
print(snug.__file__, scores)
assert scores.argmax() == 3, "the stroke is a rising one"
np.save("picture.npy", picture)
np.save("scores.npy", scores)
END
  python -m snug strokes.mlir -o again.snug
  snug-run again.snug --input=picture.npy --expect=scores.npy
)

for route in "${routes[@]}"; do
  step "Installing from $route"
  environment=$(mktemp -d -p "$scratch")
  python3 -m venv "$environment"
  case $route in
  wheel)
    "$environment/bin/pip" wheel --no-deps --wheel-dir "$environment" "$SOURCE_DIR"
    "$environment/bin/pip" install "$environment"/snug-*.whl
    ;;
  git) "$environment/bin/pip" install "git+file://$SOURCE_DIR" ;;
  *.whl) "$environment/bin/pip" install "$route" ;;
  *) fail "unknown route '$route'; give wheel, git, or the absolute path of a wheel" ;;
  esac
  check_installation "$environment"
done
