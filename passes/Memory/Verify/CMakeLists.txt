# It cannot link the analyses or the planner, whose work it checks.
snug_add_compiler_layer(PlanVerifier
  Calls.cpp
  FlowGraph.cpp
  Limits.cpp
  StridedBytes.cpp
  Suspects.cpp
  VerifyArena.cpp
  VerifyEntryPoint.cpp
  VerifyFunction.cpp
  VerifyPlan.cpp
  VerifySlices.cpp
  VerifySpills.cpp
  USES SnugDialect)
