find_package(GTest REQUIRED)

add_subdirectory(fuzz)
add_subdirectory(layers)
add_subdirectory(unit/Format)
add_subdirectory(unit/Planner)
add_subdirectory(unit/Runtime)

if(NOT SNUG_RUNTIME_ONLY)
  add_subdirectory(unit/Analysis)
  add_subdirectory(unit/Driver)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -v ${CMAKE_CURRENT_BINARY_DIR})
endif()
