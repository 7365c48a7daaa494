#!/usr/bin/env bash
# Installs snug as a user would, and compiles and runs a model. Each route but a given wheel takes a
# full build: check_packages.sh [wheel|git|FILE.whl]...
#   a wheel goes into a new Debian root that has only Python and a Vulkan driver
#   git installs the last commit by its URL, in a new virtual environment
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

routes=("$@")
((${#routes[@]})) || routes=(wheel git)
install_toolchain python3-venv
scratch=$(mktemp -d)
trap 'as_root rm -rf --one-file-system "$scratch"' EXIT
# Nothing may lead back to this checkout. pip deletes its own build tree.
unset PYTHONPATH SNUG_BUILD_DIR

write_check() {
  cp "$SOURCE_DIR"/examples/{strokes.mlir,stroke.txt} "$1"
  cat >"$1/check.py" <<'END'
import numpy as np
import onnx
import onnx.reference
import snug

rows = open("stroke.txt").read().split()
picture = np.float32([[[[pixel == "#" for pixel in row] for row in rows]]])
[scores] = snug.compile("strokes.mlir")(picture)
print(snug.__file__, scores)
assert scores.argmax() == 3, "the stroke is a rising one"

# The transpose is folded by MLIR's JIT, which lies in a library of its own.
model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 17]>
g (float[1, 1, 8, 8] x) => (float[1, 10] y) {
  c = Conv (x, k) r = Relu (c) f = Flatten (r) t = Transpose (w) m = MatMul (f, t) y = Softmax (m) }""")
random = np.random.default_rng(0)
for name, shape in ("k", (4, 1, 3, 3)), ("w", (10, 144)):
    weight = np.float32(random.normal(0, 0.2, shape))
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
onnx.save(model, "model.onnx")
[wanted] = onnx.reference.ReferenceEvaluator(model).run(None, {"x": picture})
snug.compile("model.onnx", target="native").save("model.snug")
np.testing.assert_allclose(snug.load("model.snug")(x=picture).y, wanted, rtol=1e-4)
np.save("x.npy", picture)
np.save("y.npy", wanted)
END
  cat >"$1/check.sh" <<'END'
set -e
cd "$(dirname "$0")"
PATH=$PWD/bin:/usr/bin:/bin
python check.py
python -m snug model.onnx -o again.snug
snug-run again.snug --input=x.npy --expect=y.npy
snug-check strokes.mlir --input=x.npy
snug-opt strokes.mlir -o /dev/null
END
}

check_wheel() {
  install_packages debootstrap
  local root=$scratch/root
  # shellcheck disable=SC1091
  [[ -d $root ]] || as_root debootstrap --variant=minbase \
    --include=python3-venv,libvulkan1,mesa-vulkan-drivers \
    "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$root" >"$scratch/debootstrap.log"
  local folder=$scratch/check
  rm -rf "$folder"
  /usr/bin/python3 -m venv "$scratch/pip"
  "$scratch/pip/bin/pip" download --quiet --dest "$folder/wheels" "$1[onnx]"
  write_check "$folder"
  as_root rm -rf "$root/check"
  as_root cp -r "$folder" "$root/check"
  # The mount ends with its namespace. The dynamic loader finds a program's own folder in /proc.
  as_root unshare --mount --root="$root" --mount-proc env -i PATH=/usr/bin:/bin sh -ec "
    python3 -m venv /check
    /check/bin/pip install --quiet --no-index --find-links=/check/wheels 'snug[onnx]'
    sh /check/check.sh"
}

for route in "${routes[@]}"; do
  step "Installing from $route"
  case $route in
  wheel)
    utils/build_wheel.sh "$scratch/wheel"
    check_wheel "$scratch"/wheel/*.whl
    ;;
  git)
    python3 -m venv "$scratch/git"
    "$scratch/git/bin/pip" install "snug[onnx] @ git+file://$SOURCE_DIR"
    write_check "$scratch/git"
    sh "$scratch/git/check.sh"
    ;;
  *.whl) check_wheel "$route" ;;
  *) fail "unknown route '$route'; give wheel, git, or the absolute path of a wheel" ;;
  esac
done
