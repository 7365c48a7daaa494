snug_add_compiler_layer(Compiler
  Compile.cpp
  JoinModels.cpp
  MarkArguments.cpp
  ParseErrors.cpp
  Producer.cpp
  ReadModel.cpp
  SpillFile.cpp
  TextWithoutWeights.cpp
  EXPORT SnugCompilerTargets
  USES SnugPasses SnugEmit)
target_compile_definitions(SnugCompiler PRIVATE SNUG_VERSION="${PROJECT_VERSION}")
