add_library(SnugDriver STATIC Compile.cpp ReadModel.cpp)
snug_use_compiler_headers(SnugDriver)
target_link_libraries(SnugDriver PRIVATE SnugEmit)
