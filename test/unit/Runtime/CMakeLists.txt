find_package(SPIRV-Tools REQUIRED)
find_package(VulkanHeaders REQUIRED)

add_library(SnugRuntimeTesting OBJECT FakeDriver.cpp Launch.cpp Programs.cpp)
target_include_directories(SnugRuntimeTesting PUBLIC
  ../Format ${PROJECT_SOURCE_DIR}/lib/Runtime ${PROJECT_SOURCE_DIR}/tools/snug-run)
target_link_libraries(SnugRuntimeTesting PUBLIC
  SnugRuntime SPIRV-Tools-static Vulkan::Headers GTest::gtest_main)

add_executable(SnugRuntimeTests
  ApiTest.cpp
  DecisionsTest.cpp
  FaultTest.cpp
  InstanceTest.cpp
  ScriptTest.cpp
  SharingTest.cpp
  SizesTest.cpp
  SnugRunTest.cpp
  StateTest.cpp
  StreamingTest.cpp
  ValidationTest.cpp)
target_compile_definitions(SnugRuntimeTests PRIVATE
  SNUG_RUN_PATH="$<TARGET_FILE:snug-run>"
  SNUG_CLASSIFY_PATH="$<TARGET_FILE:classify>"
  SNUG_LAYERS_DIR="$<TARGET_FILE_DIR:VkLayer_snug_count_memory>"
  SNUG_SAMPLES_DIR="${PROJECT_SOURCE_DIR}/test/samples")
target_link_libraries(SnugRuntimeTests PRIVATE SnugRuntimeTesting)
add_dependencies(SnugRuntimeTests classify snug-run VkLayer_snug_count_memory)
add_test(NAME runtime COMMAND SnugRuntimeTests)

# Sanitizers replace the allocator that these measure, and enlarge the library.
if(NOT SNUG_SANITIZE)
  add_executable(SnugMemoryTests MemoryTest.cpp)
  target_link_libraries(SnugMemoryTests PRIVATE SnugRuntimeTesting)
  add_test(NAME runtime-memory COMMAND SnugMemoryTests)
  add_test(NAME library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-library.sh
           $<TARGET_FILE:snug> ${PROJECT_SOURCE_DIR}/include/snug/snug.h)
endif()
