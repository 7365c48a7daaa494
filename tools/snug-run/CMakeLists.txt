add_executable(snug-run Call.cpp Options.cpp snug-run.cpp)
target_link_libraries(snug-run PRIVATE SnugRuntime CLI11::CLI11)
