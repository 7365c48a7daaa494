target_sources(SnugCompiler PRIVATE
  BindWeights.cpp
  CheckSupport.cpp
  ExposedValues.cpp
  Import.cpp
  ImportSymbols.cpp
  InlineCalls.cpp
  IsolateControlFlow.cpp
  LegalizeTypes.cpp
  Normalize.cpp
  PropagateShapes.cpp
  RefineResults.cpp
  Simplify.cpp
  SpecializeShapes.cpp
  ThreadState.cpp
  WidenSums.cpp)
