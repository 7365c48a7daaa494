target_sources(SnugCompiler PRIVATE FitBudget.cpp Footprint.cpp Residency.cpp Restructure.cpp)
