# The headers that docs/stability.md names, and what they include. Each is a
# promise: it stays at its path, with its names.
snug_install_headers(
  snug.h
  Format/Hash.h
  Format/Program.h
  Format/Result.h
  Planner/Ordering.h
  Planner/Planner.h
  Support/Hash.h
  Support/ParseSize.h
  Support/Result.h
  TensorIO/Tensors.h)

if(NOT SNUG_RUNTIME_ONLY)
  snug_install_headers(
    Analysis/DeviceBytes.h
    Analysis/EntryPlan.h
    Dialect/Snug.h
    Dialect/SnugAttributes.h.inc
    Dialect/SnugDialect.h.inc
    Dialect/SnugEnums.h.inc
    Dialect/SnugOps.h.inc
    Driver/Compile.h
    Emit/Report.h
    Evaluate/ConstantEvaluator.h
    Format/Target.h
    Format/Traffic.h
    Passes/Compression.h
    Passes/Passes.h)
  foreach(stage Input Constants Dispatch Memory Budget SPIRV)
    snug_install_headers(Passes/${stage}.h Passes/${stage}.h.inc)
  endforeach()
endif()
