snug_add_compiler_layer(Transforms
  Algorithms/ExpandAlgorithms.cpp
  Algorithms/ExpandFft.cpp
  Algorithms/ExpandRandom.cpp
  Algorithms/ExpandScan.cpp
  Algorithms/ExpandSort.cpp
  Algorithms/LongLines.cpp
  Rewrites.cpp
  Scalar/ArithComplex.cpp
  Scalar/ArithValue.cpp
  Scalar/ExpandScalarOps.cpp
  SplitLoop.cpp
  Strips/ChainStrips.cpp
  Strips/DispatchStrip.cpp
  USES SnugAnalysis)
