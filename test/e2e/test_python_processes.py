"""A program in a process that is interrupted, forks or exits."""

import subprocess
import sys

SET_UP = """
import atexit, os, signal, threading, numpy as np, snug
program = snug.compile('''func.func @main(%x: tensor<2xf32>, %n: index) -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<2xf32> {
    %b = arith.addf %a, %x : tensor<2xf32>
    scf.yield %b : tensor<2xf32>
  }
  return %r : tensor<2xf32>
}''')
def add(count):
    print(program(np.ones(2), count)[0].tolist(), flush=True)
add(1)
"""


def run_after_a_call(code):
    command = [sys.executable, "-c", SET_UP + code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[1:]


def test_ctrl_c_ends_a_call_and_the_program_still_works():
    lines = run_after_a_call("""
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    add(2**30)
except KeyboardInterrupt:
    add(2)
atexit.register(add, 3)
""")
    assert lines == ["[3.0, 3.0]", "[4.0, 4.0]"]


def test_a_forked_child_gets_an_error():
    refusal, result = run_after_a_call("""
if os.fork() == 0:
    try:
        add(1)
    except snug.Error as error:
        print(error, flush=True)
    program.close()
    os._exit(0)
assert os.wait()[1] == 0
add(2)
""")
    assert "before this process was forked" in refusal
    assert result == "[3.0, 3.0]"
