find_package(VulkanHeaders REQUIRED)
find_program(SNUG_SPIRV_AS spirv-as REQUIRED)
find_program(SNUG_SPIRV_VAL spirv-val REQUIRED)

# Assembled by the host, so that a port needs no SPIRV-Tools of its own.
function(assemble_kernel name built_in)
  list(JOIN ARGN "\n" addresses)
  configure_file(Kernel.spvasm.in ${name}.spvasm @ONLY)
  add_custom_command(OUTPUT ${name}.spv DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.spvasm
    COMMAND ${SNUG_SPIRV_AS} --target-env vulkan1.1 ${name}.spvasm -o ${name}.spv
    COMMAND ${SNUG_SPIRV_VAL} --target-env vulkan1.1 ${name}.spv)
endfunction()
set(at_index "%toX = OpAccessChain %toF32 %a %zero %i" "%toY = OpAccessChain %toF32 %b %zero %i")
assemble_kernel(add GlobalInvocationId ${at_index})
assemble_kernel(count NumWorkgroups ${at_index})
assemble_kernel(add_pairs GlobalInvocationId "%first = OpIMul %u32 %i %four"
  "%toX = OpAccessChain %toF32 %a %zero %first" "%toY = OpAccessChain %toF32 %a4 %zero %i %one")

add_library(SnugRuntimeTesting OBJECT
  FakeDriver.cpp Launch.cpp Programs.cpp add.spv add_pairs.spv count.spv)
target_compile_definitions(SnugRuntimeTesting PRIVATE SNUG_KERNELS_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(SnugRuntimeTesting PUBLIC
  ../Format ${PROJECT_SOURCE_DIR}/lib/Runtime ${PROJECT_SOURCE_DIR}/tools/snug-run)
target_link_libraries(SnugRuntimeTesting PUBLIC
  SnugRuntime Vulkan::Headers GTest::gtest_main)

add_executable(SnugRuntimeTests
  ApiTest.cpp
  DecisionsTest.cpp
  FaultTest.cpp
  FloatControlsTest.cpp
  InstanceTest.cpp
  PortabilityTest.cpp
  ScriptTest.cpp
  SharingTest.cpp
  SizesTest.cpp
  SnugRunTest.cpp
  StateTest.cpp
  StreamingTest.cpp
  ValidationTest.cpp)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_compile_definitions(SnugRuntimeTests PRIVATE
  SNUG_EMULATOR="${emulator}"
  SNUG_RUN_PATH="$<TARGET_FILE:snug-run>"
  SNUG_CLASSIFY_PATH="$<TARGET_FILE:classify>"
  SNUG_LAYERS_DIR="$<TARGET_FILE_DIR:VkLayer_snug_count_memory>"
  SNUG_SAMPLES_DIR="${PROJECT_SOURCE_DIR}/test/samples")
target_link_libraries(SnugRuntimeTests PRIVATE SnugRuntimeTesting)
add_dependencies(SnugRuntimeTests classify snug-run VkLayer_snug_count_memory)
add_test(NAME runtime COMMAND SnugRuntimeTests)

# Sanitizers replace the allocator that these measure, and enlarge the library. An emulator's own
# memory would count too.
if(NOT SNUG_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_executable(SnugMemoryTests MemoryTest.cpp)
  target_link_libraries(SnugMemoryTests PRIVATE SnugRuntimeTesting)
  add_test(NAME runtime-memory COMMAND SnugMemoryTests)
  add_test(NAME library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-library.sh
           $<TARGET_FILE:snug> ${PROJECT_SOURCE_DIR}/include/snug/snug.h)
endif()
