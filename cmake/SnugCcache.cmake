# Uses ccache when it is installed, with the settings that let it cache
# compilations that use a precompiled header.
find_program(SNUG_CCACHE ccache)
if(SNUG_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${SNUG_CCACHE})
endif()
