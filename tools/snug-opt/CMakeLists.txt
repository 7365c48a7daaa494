add_executable(snug-opt Main.cpp)
snug_use_compiler(snug-opt)
snug_install_tool(snug-opt)
