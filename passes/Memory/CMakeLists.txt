target_sources(SnugCompiler PRIVATE
  Bufferize.cpp
  InsertBarriers.cpp
  LowerCopies.cpp
  PlanMemory.cpp)
