find_package(SPIRV-Tools REQUIRED)
find_package(VulkanHeaders REQUIRED)

add_executable(SnugRuntimeTests
  DecisionsTest.cpp
  InstanceTest.cpp
  Programs.cpp
  SnugRunTest.cpp
  ValidationTest.cpp)
target_include_directories(SnugRuntimeTests PRIVATE
  ../Format ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_compile_definitions(SnugRuntimeTests PRIVATE
  SNUG_RUN_PATH="$<TARGET_FILE:snug-run>"
  SNUG_LAYERS_DIR="$<TARGET_FILE_DIR:VkLayer_snug_count_memory>")
target_link_libraries(SnugRuntimeTests PRIVATE
  SnugRuntime SPIRV-Tools-static Vulkan::Headers GTest::gtest_main)
add_dependencies(SnugRuntimeTests snug-run VkLayer_snug_count_memory)
add_test(NAME runtime COMMAND SnugRuntimeTests)
