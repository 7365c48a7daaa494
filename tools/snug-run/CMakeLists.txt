add_executable(snug-run Call.cpp Info.cpp KernelStatistics.cpp Options.cpp Timings.cpp snug-run.cpp)
target_link_libraries(snug-run PRIVATE SnugRuntime SnugFormat CLI11::CLI11
  nlohmann_json::nlohmann_json)
snug_take_utf8_arguments(snug-run)
snug_install_tool(snug-run)
