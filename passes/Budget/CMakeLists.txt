target_sources(SnugCompiler PRIVATE
  FitBudget.cpp Footprint.cpp Outcome.cpp ParseSize.cpp Residency.cpp Restructure.cpp)
