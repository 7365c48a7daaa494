// RUN: python3 %S/Inputs/random_destinations.py | FileCheck %s
// CHECK: 400 programs agree
