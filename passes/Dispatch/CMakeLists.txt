snug_add_compiler_layer(DispatchPasses
  Bindings.cpp
  ChooseLayouts.cpp
  Concatenations.cpp
  CreateDispatches.cpp
  FormDispatches.cpp
  FreeOps.cpp
  GroupReductions.cpp
  LimitDispatches.cpp
  OrderOps.cpp
  ReuseInPlace.cpp
  SeparateStatistics.cpp
  SplitDispatches.cpp
  SplitReductions.cpp
  SplitScatters.cpp
  StripOffsets.cpp
  UploadRows.cpp
  USES SnugSchedules)
