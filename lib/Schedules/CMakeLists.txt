# <Name>Schedule.cpp holds the rules of Schedule::<Name>.
file(GLOB schedules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *Schedule.cpp)
list(TRANSFORM schedules REPLACE "(.*)Schedule.cpp" "SNUG_SCHEDULE(\\1)\n" OUTPUT_VARIABLE lines)
string(CONCAT lines ${lines})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/snug/Schedules/Schedules.inc CONTENT "${lines}")

snug_add_compiler_layer(Schedules
  ${schedules}
  BuildKernel.cpp
  Config.cpp
  InPlace.cpp
  Kernel/AttentionTerms.cpp
  Kernel/Codes.cpp
  Kernel/ContractionTerms.cpp
  Kernel/ElementReader.cpp
  Kernel/JoinedLoads.cpp
  Kernel/KernelBuffers.cpp
  Kernel/KernelBuilder.cpp
  Kernel/ListCpuTiles.cpp
  Kernel/ListGpuTiles.cpp
  Kernel/ListInterleavedTiles.cpp
  Kernel/QueryBlocks.cpp
  Kernel/QueryRows.cpp
  Kernel/RegisterTiles.cpp
  Kernel/SharedTiles.cpp
  Kernel/Team.cpp
  Kernel/WorkgroupGuard.cpp
  ScheduleRules.cpp
  USES SnugTransforms)
