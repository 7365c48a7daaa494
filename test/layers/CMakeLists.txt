find_package(VulkanHeaders REQUIRED)

add_library(VkLayer_snug_count_memory MODULE CountMemory.cpp)
target_link_libraries(VkLayer_snug_count_memory PRIVATE Vulkan::Headers)
# The loader unloads a layer with its instance, but the peak is the process's.
target_link_options(VkLayer_snug_count_memory PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
set_target_properties(VkLayer_snug_count_memory PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)
configure_file(VkLayer_snug_count_memory.json
  ${PROJECT_BINARY_DIR}/layers/VkLayer_snug_count_memory.json COPYONLY)
