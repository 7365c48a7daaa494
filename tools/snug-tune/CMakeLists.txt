add_executable(snug-tune Main.cpp)
target_link_libraries(snug-tune PRIVATE SnugTuner CLI11::CLI11)
snug_take_utf8_arguments(snug-tune)
snug_install_tool(snug-tune)
