target_sources(SnugCompiler PRIVATE
  CompressWeights.cpp
  Compression.cpp
  FoldPostponed.cpp
  FreezeState.cpp
  HoistConstants.cpp
  NarrowWeight.cpp
  Pieces.cpp
  PostponeConstants.cpp
  SplitConstants.cpp
  WeightReaders.cpp)
