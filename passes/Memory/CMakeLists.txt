add_subdirectory(EmitC)
add_subdirectory(Verify)

snug_add_compiler_layer(MemoryPasses
  Arena.cpp
  EntryPoints/Bufferize.cpp
  EntryPoints/Copies.cpp
  EntryPoints/HiddenReads.cpp
  EntryPoints/InsertBarriers.cpp
  EntryPoints/LongConcatenations.cpp
  EntryPoints/LongUpdates.cpp
  EntryPoints/LowerCopies.cpp
  EntryPoints/PlanEntryPoint.cpp
  EntryPoints/StreamWeights.cpp
  Functions/FunctionRoles.cpp
  Functions/MovableBuffers.cpp
  Functions/MoveIntoArena.cpp
  Functions/PackArena.cpp
  Functions/ParallelBodies.cpp
  Functions/PlanFunction.cpp
  PlanMemory.cpp
  Stages.cpp
  USES SnugDispatchPasses SnugReport)
