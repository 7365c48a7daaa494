add_library(SnugDriver STATIC Compile.cpp ParseErrors.cpp ReadModel.cpp)
snug_use_compiler_headers(SnugDriver)
target_link_libraries(SnugDriver PRIVATE SnugEmit)
