snug_add_compiler_layer(ConstantsPasses
  CodeRange.cpp
  CompressState.cpp
  CompressWeights.cpp
  Compression.cpp
  FoldPostponed.cpp
  FreezeState.cpp
  HoistConstants.cpp
  NarrowWeight.cpp
  PackCodes.cpp
  Pieces.cpp
  PostponeConstants.cpp
  SearchScales.cpp
  SplitConstants.cpp
  StateEncoding.cpp
  USES SnugEvaluate)
