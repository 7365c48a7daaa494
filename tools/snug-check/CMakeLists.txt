add_library(SnugCheck OBJECT Checker.cpp Device.cpp Program.cpp Sizes.cpp)
snug_use_precompiled_headers(SnugCheck)
target_link_libraries(SnugCheck PRIVATE SnugCompiler)

add_executable(snug-check Main.cpp)
target_link_libraries(snug-check PRIVATE SnugCheck SnugCompiler SnugRuntime CLI11::CLI11)
snug_install_tool(snug-check)
