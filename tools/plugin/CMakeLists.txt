add_library(SnugPlugin MODULE Plugin.cpp)
target_link_libraries(SnugPlugin PRIVATE SnugPasses)
set_target_properties(SnugPlugin PROPERTIES PREFIX "")
# A symbol that the packaged libraries lack should fail here, not in mlir-opt.
target_link_options(SnugPlugin PRIVATE LINKER:-z,defs)
snug_install_tool(SnugPlugin)
