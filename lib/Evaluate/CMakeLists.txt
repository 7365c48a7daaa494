snug_add_compiler_layer(Evaluate
  CompileForHost.cpp
  ConstantEvaluator.cpp
  Interpreter.cpp
  USES SnugTransforms MLIRExecutionEngineShared)
