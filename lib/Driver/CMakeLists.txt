snug_add_compiler_layer(Compiler
  Compile.cpp
  JoinModels.cpp
  MarkArguments.cpp
  ParseErrors.cpp
  ReadModel.cpp
  SpillFile.cpp
  TextWithoutWeights.cpp
  EXPORT SnugCompilerTargets
  USES SnugPasses SnugEmit)
