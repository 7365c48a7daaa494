snug_add_compiler_layer(Schedules
  AttentionSchedule.cpp
  ContractionSchedule.cpp
  ElementwiseSchedule.cpp
  InPlace.cpp
  Kernel/ContractionTerms.cpp
  Kernel/ElementReader.cpp
  Kernel/KernelBuffers.cpp
  Kernel/KernelBuilder.cpp
  Kernel/RegisterTiles.cpp
  Kernel/SharedTiles.cpp
  Kernel/Team.cpp
  MatrixVectorSchedule.cpp
  RowSchedule.cpp
  USES SnugTransforms)
