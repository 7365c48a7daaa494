add_executable(snug-opt Main.cpp)
target_link_libraries(snug-opt PRIVATE SnugPasses)
snug_install_tool(snug-opt)
