snug_add_compiler_layer(Evaluate
  CompileForHost.cpp
  ConstantEvaluator.cpp
  HostAlgorithms.cpp
  HostRoutines.cpp
  Interpreter.cpp
  SmallFunctions.cpp
  USES SnugTransforms MLIRExecutionEngineShared)
