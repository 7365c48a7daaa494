add_executable(snug-compile Main.cpp)
target_link_libraries(snug-compile PRIVATE SnugCompiler SnugRuntime CLI11::CLI11)
snug_install_tool(snug-compile)
