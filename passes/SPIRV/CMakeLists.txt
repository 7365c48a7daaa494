target_sources(SnugCompiler PRIVATE
  AttentionSchedule.cpp
  ChooseTiles.cpp
  ContractionTerms.cpp
  ConvertToSPIRV.cpp
  ElementReader.cpp
  ElementwiseSchedule.cpp
  KernelBuffers.cpp
  KernelBuilder.cpp
  LegalizeArithmetic.cpp
  LowerToSPIRV.cpp
  MatrixVectorSchedule.cpp
  OutlineKernels.cpp
  RegisterTileSchedule.cpp
  RowSchedule.cpp
  SharedTileSchedule.cpp
  Team.cpp
  WidenNarrowTypes.cpp)
