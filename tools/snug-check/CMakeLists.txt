add_library(SnugCheck OBJECT Checker.cpp Device.cpp)
snug_use_compiler_headers(SnugCheck)

add_executable(snug-check Main.cpp)
snug_use_compiler(snug-check)
target_link_libraries(snug-check PRIVATE SnugCheck SnugDriver SnugRuntime CLI11::CLI11)
snug_install_tool(snug-check)
