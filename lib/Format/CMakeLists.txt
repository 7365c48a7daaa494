find_package(FlatBuffers REQUIRED)

set(generated_dir ${PROJECT_BINARY_DIR}/include/snug/Format)
add_custom_command(
  OUTPUT ${generated_dir}/Table_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated_dir}
          ${CMAKE_CURRENT_SOURCE_DIR}/Table.fbs
  DEPENDS Table.fbs
  VERBATIM)

snug_add_launcher_layer(Format
  ConstantIndex.cpp
  DecodeTable.cpp
  DescribeSizes.cpp
  DeviceBytes.cpp
  EncodeTable.cpp
  EvaluateSizes.cpp
  Reader.cpp
  StateCodec.cpp
  Target.cpp
  TargetFields.cpp
  Traffic.cpp
  VerifyEntry.cpp
  VerifyProgram.cpp
  VerifySizes.cpp
  Writer.cpp
  ${generated_dir}/Table_generated.h
  USES SnugTensorIO)
# Only the headers of FlatBuffers are used.
target_include_directories(SnugFormat SYSTEM PRIVATE
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(SnugFormat PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
