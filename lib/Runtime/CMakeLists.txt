find_package(Threads REQUIRED)
# Only the headers: the loader is opened at run time.
find_package(VulkanHeaders REQUIRED)

add_library(SnugRuntime STATIC
  Buffer.cpp
  ChooseDevice.cpp
  CommandList.cpp
  Context.cpp
  Device.cpp
  Drivers.cpp
  Instance.cpp
  Limits.cpp
  LoadBlocks.cpp
  LoadedProgram.cpp
  MemoryTypes.cpp
  Pipeline.cpp
  Poison.cpp
  RecordEntry.cpp
  Transfer.cpp
  Validation.cpp
  Vulkan.cpp)
target_link_libraries(SnugRuntime
  PUBLIC SnugFormat
  PRIVATE Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})
