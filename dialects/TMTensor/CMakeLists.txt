snug_tablegen(Dialect/TMTensor.td TMTensorDialect.h.inc -gen-dialect-decls)
snug_tablegen(Dialect/TMTensor.td TMTensorDialect.cpp.inc -gen-dialect-defs)
snug_tablegen(Dialect/TMTensor.td TMTensorOps.h.inc -gen-op-decls)
snug_tablegen(Dialect/TMTensor.td TMTensorOps.cpp.inc -gen-op-defs)

snug_add_compiler_layer(TMTensorDialect TMTensor.cpp)
