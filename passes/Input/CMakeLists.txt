target_sources(SnugCompiler PRIVATE
  CheckSupport.cpp
  Import.cpp
  InlineSymbols.cpp
  LegalizeTypes.cpp
  Normalize.cpp)
