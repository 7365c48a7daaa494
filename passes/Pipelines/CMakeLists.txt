target_sources(SnugCompiler PRIVATE Registration.cpp)
