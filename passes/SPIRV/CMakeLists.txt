target_sources(SnugCompiler PRIVATE
  ContractionTerms.cpp
  ConvertToSPIRV.cpp
  ElementReader.cpp
  ElementwiseSchedule.cpp
  ExpandBeforeWidening.cpp
  Functions.cpp
  KernelBuffers.cpp
  KernelBuilder.cpp
  LegalizeArithmetic.cpp
  LowerToSPIRV.cpp
  MatrixVectorSchedule.cpp
  OutlineKernels.cpp
  RegisterTileSchedule.cpp
  RowSchedule.cpp
  SharedTileSchedule.cpp
  Trigonometry.cpp
  WidenNarrowTypes.cpp)
