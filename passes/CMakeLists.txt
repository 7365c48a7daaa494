foreach(stage Input Constants Dispatch Budget Memory SPIRV)
  snug_tablegen(Passes/${stage}.td ${stage}.h.inc -gen-pass-decls -name ${stage})
  add_subdirectory(${stage})
endforeach()
add_subdirectory(Pipelines)
target_sources(SnugCompiler PRIVATE
  Number.cpp Rewrites.cpp SplitLoop.cpp TileChain.cpp TileDispatch.cpp)
