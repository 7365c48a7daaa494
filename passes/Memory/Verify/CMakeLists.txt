# It cannot link the analyses or the planner, whose work it checks.
snug_add_compiler_layer(PlanVerifier
  FlowGraph.cpp
  StridedBytes.cpp
  VerifyArena.cpp
  VerifyEntryPoint.cpp
  VerifyFunction.cpp
  VerifyPlan.cpp
  USES SnugDialect)
