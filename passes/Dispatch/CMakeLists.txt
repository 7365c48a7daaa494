target_sources(SnugCompiler PRIVATE
  ChooseLayouts.cpp
  Concatenations.cpp
  FormDispatches.cpp
  FreeOps.cpp
  GroupReductions.cpp
  ReuseInPlace.cpp
  Schedule.cpp
  SplitDispatches.cpp)
