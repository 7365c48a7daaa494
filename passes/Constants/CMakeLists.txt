snug_add_compiler_layer(ConstantsPasses
  CompressWeights.cpp
  Compression.cpp
  FoldPostponed.cpp
  FreezeState.cpp
  HoistConstants.cpp
  NarrowWeight.cpp
  Pieces.cpp
  PostponeConstants.cpp
  SplitConstants.cpp
  WeightReaders.cpp
  USES SnugEvaluate)
