snug_add_compiler_layer(Passes
  Pipeline.cpp
  Registration.cpp
  USES SnugInputPasses SnugConstantsPasses SnugBudgetPasses SnugEmitCPasses SnugPlanVerifier
       SnugSPIRVPasses)
