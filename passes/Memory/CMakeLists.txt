target_sources(SnugCompiler PRIVATE
  Arena.cpp
  Bufferize.cpp
  Copies.cpp
  InsertBarriers.cpp
  LongConcatenations.cpp
  LowerCopies.cpp
  MovableBuffers.cpp
  MoveIntoArena.cpp
  PlanEntryPoint.cpp
  PlanFunction.cpp
  PlanMemory.cpp
  VerifyArena.cpp
  VerifyEntryPoint.cpp
  VerifyFlowGraph.cpp
  VerifyFootprint.cpp
  VerifyFunction.cpp
  VerifyPlan.cpp)
