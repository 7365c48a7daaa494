snug_add_compiler_layer(EmitCPasses
  Declarations.cpp
  ExpandForC.cpp
  LowerMemRefs.cpp
  LowerToEmitC.cpp
  USES SnugDialect)
