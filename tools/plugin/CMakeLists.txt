add_library(SnugPlugin MODULE Plugin.cpp)
snug_use_compiler(SnugPlugin)
set_target_properties(SnugPlugin PROPERTIES PREFIX "")
# A symbol that the packaged libraries lack should fail here, not in mlir-opt.
target_link_options(SnugPlugin PRIVATE LINKER:-z,defs)
snug_install_tool(SnugPlugin)
