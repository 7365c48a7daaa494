snug_add_compiler_layer(BudgetPasses
  Apply/ApplyLayout.cpp
  Apply/Copies.cpp
  Apply/RegionBuilder.cpp
  Apply/SeparateBatch.cpp
  Apply/SliceInputs.cpp
  Apply/Trips.cpp
  BudgetReport.cpp
  FitBudget.cpp
  Model/Estimate.cpp
  Model/Probes.cpp
  Model/StepGraph.cpp
  Model/Storage.cpp
  Model/StripRegion.cpp
  Search/Partition.cpp
  Search/RearrangeResults.cpp
  Search/Search.cpp
  USES SnugMemoryPasses)
