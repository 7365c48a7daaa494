# Finds LLVM and MLIR, and defines the helpers that compiler targets use.
set(SNUG_LLVM_MAJOR 22)
find_package(MLIR CONFIG HINTS /usr/lib/llvm-${SNUG_LLVM_MAJOR}/lib/cmake/mlir)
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
  add_custom_command(
    OUTPUT ${generated}
    COMMAND mlir-tblgen ${ARGN} ${PROJECT_SOURCE_DIR}/include/snug/${input}
            "-I$<JOIN:${MLIR_INCLUDE_DIRS},;-I>" --write-if-changed -o ${generated}
    DEPENDS ${PROJECT_SOURCE_DIR}/include/snug/${input}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(SnugGenerate-${output} DEPENDS ${generated})
  add_dependencies(SnugGenerated SnugGenerate-${output})
endfunction()

# The dialect, the analyses and the passes: one set of objects for the plugin
# and the tools. Each folder adds its sources. Only the shared MLIR and LLVM are
# linked, since the static ones would be a second copy inside mlir-opt.
add_library(SnugCompiler OBJECT)
add_dependencies(SnugCompiler SnugGenerated)
target_link_libraries(SnugCompiler PUBLIC MLIR LLVM SnugFormat SnugPlanner)
target_precompile_headers(SnugCompiler PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  target_compile_options(SnugCompiler PUBLIC "SHELL:-Xclang -fno-pch-timestamp")
endif()

# For a static library on top of those objects, which its program links once.
function(snug_use_compiler_headers target)
  add_dependencies(${target} SnugGenerated)
  target_link_libraries(${target} PRIVATE MLIR LLVM SnugFormat)
  target_precompile_headers(${target} REUSE_FROM SnugCompiler)
endfunction()

# For a program or a module that holds the objects.
function(snug_use_compiler target)
  add_dependencies(${target} SnugGenerated)
  target_link_libraries(${target} PRIVATE SnugCompiler)
endfunction()

# In a unity build, private names then need only differ within a folder.
function(snug_group_sources_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
