snug_add_compiler_layer(SPIRVPasses
  ConfigureKernels.cpp
  Convert/ConvertToSPIRV.cpp
  Convert/ExpandBeforeWidening.cpp
  Convert/LegalizeArithmetic.cpp
  Convert/MathFunctions.cpp
  Convert/Trigonometry.cpp
  Convert/WidenNarrowTypes.cpp
  LowerToSPIRV.cpp
  OutlineKernels.cpp
  USES SnugSchedules SnugTuning)
