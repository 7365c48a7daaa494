// The header's odd length leaves the data unaligned.
// RUN: printf '\247\0\0\0\0\0\0\0%%-167s0123456789' '{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},"s":{"dtype":"U8","shape":[2,2],"data_offsets":[4,8]},"t":{"dtype":"I16","shape":[],"data_offsets":[8,10]}}' > %t
// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-bind-weights=files=%t \
// RUN:   | FileCheck %s --check-prefixes=CHECK,KEPT
// RUN: snug-opt %s -split-input-file -verify-diagnostics -snug-bind-weights='files=%t replace=t' \
// RUN:   | FileCheck %s --check-prefixes=CHECK,REPLACED
// RUN: head -c 180 %t > %t.cut
// RUN: not snug-opt %s -split-input-file -snug-bind-weights=files=%t.cut 2>&1 | FileCheck %s --check-prefix=CUT
// CUT: error: {{.*}}.cut: it is truncated: tensor "s" ends at byte 8

// CHECK: snug.constant @bound : tensor<1xf32> = dense_resource<w> : tensor<1xf32>{{$}}
snug.constant @bound : tensor<1xf32> from "w"
// CHECK: snug.constant @absent : tensor<1xf32> from "other"
snug.constant @absent : tensor<1xf32> from "other"
// CHECK: snug.state @s : tensor<2x2xi8> = dense_resource<s>
snug.state @s : tensor<2x2xi8>
// KEPT: snug.state @t : tensor<i16> = dense<7>
// REPLACED: snug.state @t : tensor<i16> = dense_resource<t>
snug.state @t : tensor<i16> = dense<7> : tensor<i16>
// CHECK: snug.state @zero : tensor<i16>{{$}}
snug.state @zero : tensor<i16>
// CHECK-DAG: w: "0x0100000030313233"
// CHECK-DAG: s: "0x0100000034353637"

// -----

// expected-error-re @+1 {{weight "w" is 1 i32, but {{.*}} holds it as 1 F32}}
snug.constant @wrong_type : tensor<1xi32> from "w"
// expected-error-re @+1 {{state "s" is 4 i8, but {{.*}} holds it as 2x2 U8}}
snug.state @s : tensor<4xi8>
