target_sources(SnugCompiler PRIVATE
  Bindings.cpp
  ChooseLayouts.cpp
  Concatenations.cpp
  FormDispatches.cpp
  FreeOps.cpp
  GroupReductions.cpp
  ReuseInPlace.cpp
  RowUploads.cpp
  Schedule.cpp
  SplitDispatches.cpp
  SplitReductions.cpp)
