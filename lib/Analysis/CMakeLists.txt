# What the Memory stage knows about buffers.
target_sources(SnugCompiler PRIVATE
  Attention.cpp
  Bodies.cpp
  BufferFlow.cpp
  BufferLiveness.cpp
  DeviceBytes.cpp
  EntryPlan.cpp
  EntryPoint.cpp
  EntryTable.cpp
  Forwarding.cpp
  Hazards.cpp
  Ownership.cpp
  StaticLayout.cpp
  UpdateChain.cpp)

# What the Dispatch and SPIRV stages know about tensor ops.
target_sources(SnugCompiler PRIVATE
  ElementIndex.cpp
  InPlace.cpp
  IndexExpr.cpp
  MinCut.cpp
  Reductions.cpp
  RowMap.cpp
  Slices.cpp)
