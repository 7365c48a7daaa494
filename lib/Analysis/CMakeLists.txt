# What the Memory stage knows about buffers.
target_sources(SnugCompiler PRIVATE
  EntryPlan.cpp
  EntryPoint.cpp
  Hazards.cpp
  StaticLayout.cpp)
