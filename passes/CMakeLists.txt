foreach(stage Input Constants Dispatch Budget Memory SPIRV)
  snug_tablegen(Passes/${stage}.td ${stage}.h.inc -gen-pass-decls -name ${stage})
  add_subdirectory(${stage})
endforeach()
add_subdirectory(Pipelines)
target_sources(SnugCompiler PRIVATE
  Number.cpp Rewrites.cpp SplitLoop.cpp TileChain.cpp TileDispatch.cpp)

# The same objects as an archive, for other projects' compilers.
add_library(SnugPasses STATIC $<TARGET_OBJECTS:SnugCompiler>)
get_target_property(dependencies SnugCompiler LINK_LIBRARIES)
target_link_libraries(SnugPasses PUBLIC ${dependencies})
snug_install_library(SnugPasses Passes SnugPassesTargets)
snug_install_headers(Analysis Dialect Passes)
