find_package(Threads REQUIRED)
# Only the headers: the loader is opened at run time.
find_package(VulkanHeaders REQUIRED)

add_library(SnugRuntimeObjects OBJECT
  Api/Devices.cpp
  Api/Errors.cpp
  Api/Files.cpp
  Api/Instances.cpp
  Api/SizeNames.cpp
  Arena.cpp
  Buffer.cpp
  CallSizes.cpp
  ChooseDevice.cpp
  CommandPool.cpp
  ConstantStore.cpp
  Context.cpp
  Device.cpp
  DispatchCosts.cpp
  Drivers.cpp
  FloatControls.cpp
  Instance.cpp
  KeptConstants.cpp
  Limits.cpp
  LoadedProgram.cpp
  Lookup.cpp
  MemoryTypes.cpp
  Packing.cpp
  Pipeline.cpp
  PipelineCache.cpp
  Poison.cpp
  Profile.cpp
  RecordedEntry.cpp
  Recorder.cpp
  Requirements.cpp
  Script.cpp
  SpillStore.cpp
  SplitDispatch.cpp
  States.cpp
  Statistics.cpp
  Transfer.cpp
  Uploads.cpp
  Validation.cpp
  Vulkan.cpp)
target_compile_options(SnugRuntimeObjects PRIVATE -fvisibility=hidden -ffunction-sections)
target_link_libraries(SnugRuntimeObjects PRIVATE SnugFormat Vulkan::Headers)

# libsnug.so and libsnug.a, each complete in itself.
add_library(snug SHARED)
add_library(SnugRuntime STATIC)
foreach(library snug SnugRuntime)
  target_sources(${library} PRIVATE
    $<TARGET_OBJECTS:SnugRuntimeObjects> $<TARGET_OBJECTS:SnugFormat>
    $<TARGET_OBJECTS:SnugTensorIO> $<TARGET_OBJECTS:SnugSupport>)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(SnugRuntime PROPERTIES
  OUTPUT_NAME snug ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Hidden visibility alone would still export the standard library's templates.
if(APPLE)
  target_link_options(snug PRIVATE LINKER:-dead_strip LINKER:-exported_symbol,_snug_*)
else()
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(snug PRIVATE LINKER:--gc-sections LINKER:--version-script=${exports})
  set_target_properties(snug PROPERTIES LINK_DEPENDS ${exports})
endif()
if(NOT SNUG_SANITIZE)
  target_link_options(snug PRIVATE ${SNUG_REFUSE_UNDEFINED})
endif()
set_target_properties(snug PROPERTIES SOVERSION 0)

foreach(library ${SNUG_CXX_LIBRARIES})
  target_link_libraries(SnugRuntime INTERFACE $<INSTALL_INTERFACE:${library}>)
endforeach()
snug_install_library(snug Runtime SnugTargets)
snug_install_library(SnugRuntime RuntimeStatic SnugTargets)
