cmake_minimum_required(VERSION 3.25)
project(Snug VERSION 0.1.0 LANGUAGES C CXX)

option(SNUG_RUNTIME_ONLY "Build only the parts that need no LLVM" OFF)
option(SNUG_BUILD_TESTS "Build the tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(SnugCcache)

add_compile_options(-Wall -Wextra -Wno-unused-parameter
                    -Wno-missing-field-initializers)
include_directories(include)
# Generated code is not ours to lint.
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(lib/Format)
add_subdirectory(lib/Planner)
add_subdirectory(lib/Runtime)
add_subdirectory(tools/snug-plan)
add_subdirectory(tools/snug-run)

if(NOT SNUG_RUNTIME_ONLY)
  include(SnugMLIR)
  add_subdirectory(dialects/Snug)
  add_subdirectory(lib/Analysis)
  add_subdirectory(lib/Evaluate)
  add_subdirectory(passes)
  add_subdirectory(lib/Emit)
  add_subdirectory(lib/Driver)
  add_subdirectory(tools/plugin)
  add_subdirectory(tools/snug-compile)
  add_subdirectory(tools/snug-opt)
endif()

if(SNUG_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(test)
endif()
