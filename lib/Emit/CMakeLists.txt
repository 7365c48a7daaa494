find_package(SPIRV-Tools REQUIRED)

add_library(SnugEmit STATIC
  CompileForHost.cpp
  ConstantEvaluator.cpp
  EmitProgram.cpp
  Report.cpp)
snug_use_compiler_headers(SnugEmit)
target_link_libraries(SnugEmit PRIVATE MLIRExecutionEngineShared SPIRV-Tools-static)
