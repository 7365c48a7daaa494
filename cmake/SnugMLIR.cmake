# Finds LLVM and MLIR, and defines the helpers that compiler targets use.
set(SNUG_LLVM_MAJOR 22)
# LLVM's package reports optional libraries that are missing, none of which snug needs.
set(CMAKE_MESSAGE_LOG_LEVEL NOTICE)
find_package(MLIR CONFIG HINTS /usr/lib/llvm-${SNUG_LLVM_MAJOR}/lib/cmake/mlir)
unset(CMAKE_MESSAGE_LOG_LEVEL)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR "snug's compiler needs MLIR ${SNUG_LLVM_MAJOR}. Install the packages that "
                      "docs/install.md lists, or set MLIR_DIR. To build only the launcher, set "
                      "SNUG_RUNTIME_ONLY.")
endif()
if(NOT LLVM_VERSION_MAJOR EQUAL SNUG_LLVM_MAJOR)
  message(FATAL_ERROR "snug needs MLIR ${SNUG_LLVM_MAJOR}, but ${MLIR_DIR} holds "
                      "${LLVM_PACKAGE_VERSION}; set MLIR_DIR")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

add_custom_target(SnugGenerated)

# snug_tablegen(Dialect/Ops.td Ops.h.inc -gen-op-decls): reads a file under
# include/snug and writes the output to the same folder of the build tree.
function(snug_tablegen input output)
  cmake_path(GET input PARENT_PATH folder)
  set(generated ${PROJECT_BINARY_DIR}/include/snug/${folder}/${output})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/snug/${folder})
  # It may include them.
  file(GLOB neighbours ${PROJECT_SOURCE_DIR}/include/snug/${folder}/*.td)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND mlir-tblgen ${ARGN} ${PROJECT_SOURCE_DIR}/include/snug/${input}
            -I${PROJECT_SOURCE_DIR}/include "-I$<JOIN:${MLIR_INCLUDE_DIRS},;-I>" --write-if-changed -o ${generated}
    DEPENDS ${neighbours}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(SnugGenerate-${output} DEPENDS ${generated})
  add_dependencies(SnugGenerated SnugGenerate-${output})
endfunction()

add_library(SnugPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_precompile_headers(SnugPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(SNUG_PCH_OPTIONS "SHELL:-Xclang -fno-pch-timestamp")
endif()
target_compile_options(SnugPrecompiled PRIVATE ${SNUG_PCH_OPTIONS})

function(snug_use_precompiled_headers target)
  add_dependencies(${target} SnugGenerated)
  target_compile_options(${target} PRIVATE ${SNUG_PCH_OPTIONS})
  target_precompile_headers(${target} REUSE_FROM SnugPrecompiled)
endfunction()

# As snug_add_layer, on MLIR. Only the shared MLIR and LLVM are linked, since the
# static ones would be a second copy inside mlir-opt.
function(snug_add_compiler_layer name)
  if(NOT "EXPORT" IN_LIST ARGN)
    list(APPEND ARGN EXPORT SnugPassesTargets)
  endif()
  snug_add_layer(${name} ${ARGN})
  target_link_libraries(Snug${name} PUBLIC MLIR LLVM)
  snug_use_precompiled_headers(Snug${name})
endfunction()
