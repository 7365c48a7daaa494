add_library(SnugDriver STATIC
  Compile.cpp
  JoinModels.cpp
  LeanText.cpp
  MarkArguments.cpp
  ParseErrors.cpp
  ReadModel.cpp
  SpillFile.cpp)
snug_use_compiler_headers(SnugDriver)
target_link_libraries(SnugDriver PRIVATE SnugEmit)
