target_sources(SnugCompiler PRIVATE
  HoistConstants.cpp
  PostponeConstants.cpp)
