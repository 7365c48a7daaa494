"""Formulas that both frameworks have, in primitives.

Each computes narrow floats in f32 and rounds once. Those in `arithmetic` and `activations` are
pointwise, so they may also stand inside `fuse` and `compute`.
"""
