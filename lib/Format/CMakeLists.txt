find_package(FlatBuffers REQUIRED)
find_path(SNUG_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated_dir ${PROJECT_BINARY_DIR}/include/snug/Format)
add_custom_command(
  OUTPUT ${generated_dir}/Table_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated_dir}
          ${CMAKE_CURRENT_SOURCE_DIR}/Table.fbs
  DEPENDS Table.fbs
  VERBATIM)

add_library(SnugFormat STATIC
  Array.cpp
  AtomicFile.cpp
  Compare.cpp
  ConstantIndex.cpp
  Convert.cpp
  DecodeTable.cpp
  DeviceBytes.cpp
  EncodeTable.cpp
  FileDescriptor.cpp
  Hash.cpp
  MappedFile.cpp
  Npy.cpp
  Reader.cpp
  Safetensors.cpp
  SafetensorsParser.cpp
  SafetensorsWriter.cpp
  Target.cpp
  Tensors.cpp
  VerifyEntry.cpp
  VerifyProgram.cpp
  Writer.cpp
  ${generated_dir}/Table_generated.h)
# Only the headers of FlatBuffers and xxHash are used.
target_include_directories(SnugFormat SYSTEM PRIVATE
  ${SNUG_XXHASH_INCLUDE_DIR}
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(SnugFormat PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# It becomes part of libsnug, which exports none of it and drops what it does not use.
target_compile_options(SnugFormat PRIVATE -fvisibility=hidden -ffunction-sections)

# The passes link it, and the planner's header includes one of its own.
snug_install_library(SnugFormat Format SnugTargets)
snug_install_headers(Format)
