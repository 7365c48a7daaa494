find_package(SPIRV-Tools REQUIRED)

# The page's parts are embedded as string literals, so that a report is one file.
foreach(kind html css js)
  set(asset ${CMAKE_CURRENT_SOURCE_DIR}/Page/report.${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${asset})
  file(READ ${asset} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/snug/Emit/report.${kind}.inc
       CONTENT "R\"asset(@text@)asset\"\n" @ONLY)
endforeach()

# Apart from the rest, since snug-plan-memory writes reports too.
snug_add_compiler_layer(Report
  CompressionReport.cpp
  HtmlReport.cpp
  Report.cpp
  SourceLines.cpp
  USES SnugAnalysis SnugFormat)

snug_add_compiler_layer(Emit
  ConstantStore.cpp
  EmitProgram.cpp
  Folding.cpp
  Kernels.cpp
  EXPORT SnugCompilerTargets
  USES SnugEvaluate SnugReport SPIRV-Tools-static)
