snug_tablegen(Dialect/Snug.td SnugDialect.h.inc -gen-dialect-decls)
snug_tablegen(Dialect/Snug.td SnugDialect.cpp.inc -gen-dialect-defs)
snug_tablegen(Dialect/Snug.td SnugAttributes.h.inc -gen-attrdef-decls)
snug_tablegen(Dialect/Snug.td SnugAttributes.cpp.inc -gen-attrdef-defs)
snug_tablegen(Dialect/Snug.td SnugEnums.h.inc -gen-enum-decls)
snug_tablegen(Dialect/Snug.td SnugEnums.cpp.inc -gen-enum-defs)
snug_tablegen(Dialect/Snug.td SnugOps.h.inc -gen-op-decls)
snug_tablegen(Dialect/Snug.td SnugOps.cpp.inc -gen-op-defs)

snug_add_compiler_layer(Dialect
  AlgorithmOps.cpp
  Annotations.cpp
  Attributes.cpp
  Bufferization.cpp
  ConstantBytes.cpp
  Dialect.cpp
  DispatchOps.cpp
  MappedBytes.cpp
  Ops.cpp
  SizeAttributes.cpp
  SpillOps.cpp
  StaticLayout.cpp
  TargetAttribute.cpp
  Views.cpp
  USES SnugFormat)
