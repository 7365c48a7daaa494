target_sources(SnugCompiler PRIVATE Pipeline.cpp Registration.cpp)
