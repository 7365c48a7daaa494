snug_add_compiler_layer(Transforms
  Rewrites.cpp
  Scalar/ArithValue.cpp
  Scalar/ExpandScalarOps.cpp
  SplitLoop.cpp
  Strips/ChainStrips.cpp
  Strips/DispatchStrip.cpp
  USES SnugAnalysis)
