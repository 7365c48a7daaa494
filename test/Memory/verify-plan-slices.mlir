// Two slices are refused exactly when listing their elements shows one in both.
// RUN: python3 %S/Inputs/random_slices.py > %t
// RUN: grep -c expected-error %t | FileCheck %s
// RUN: snug-opt %t -snug-verify-plan -verify-diagnostics
// About half of the 400 cases meet.
// CHECK: {{^[12][0-9][0-9]$}}
