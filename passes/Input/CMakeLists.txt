target_sources(SnugCompiler PRIVATE
  CheckSupport.cpp
  ExposedValues.cpp
  Import.cpp
  ImportSymbols.cpp
  InlineCalls.cpp
  IsolateControlFlow.cpp
  LegalizeTypes.cpp
  Normalize.cpp
  ThreadState.cpp)
