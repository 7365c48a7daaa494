target_sources(SnugCompiler PRIVATE
  FoldPostponed.cpp
  FreezeState.cpp
  HoistConstants.cpp
  Pieces.cpp
  PostponeConstants.cpp
  SplitConstants.cpp)
