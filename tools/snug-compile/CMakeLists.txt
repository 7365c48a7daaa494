add_executable(snug-compile Main.cpp)
snug_use_compiler(snug-compile)
target_link_libraries(snug-compile PRIVATE SnugDriver SnugRuntime CLI11::CLI11)
snug_install_tool(snug-compile)
