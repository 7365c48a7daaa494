snug_add_compiler_layer(Compiler
  CandidateBuilder.cpp
  CheckOptions.cpp
  Compile.cpp
  CreateContext.cpp
  Fills.cpp
  JoinModels.cpp
  MarkArguments.cpp
  ParseErrors.cpp
  Producer.cpp
  ReadModel.cpp
  ScratchFile.cpp
  TextWithoutWeights.cpp
  EXPORT SnugCompilerTargets
  USES SnugPasses SnugEmit SnugTuner)
