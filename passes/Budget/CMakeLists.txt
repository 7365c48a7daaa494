snug_add_compiler_layer(BudgetPasses
  BudgetReport.cpp
  FitBudget.cpp
  Forecast.cpp
  ParseSize.cpp
  Residency.cpp
  Restructure.cpp
  USES SnugMemoryPasses)
