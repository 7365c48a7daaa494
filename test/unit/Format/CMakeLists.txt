find_package(FlatBuffers REQUIRED)

add_executable(SnugFormatTests
  AtomicFileTest.cpp
  CompareTest.cpp
  DeviceBytesTest.cpp
  FileTest.cpp
  NpyTest.cpp
  SafetensorsTest.cpp
  SizesTest.cpp
  TargetTest.cpp
  TextTest.cpp)
if(LINUX)
  target_sources(SnugFormatTests PRIVATE PosixFileTest.cpp)
endif()
# Some tests build files that the writer would refuse, from its private parts.
target_include_directories(SnugFormatTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Format)
target_include_directories(SnugFormatTests SYSTEM PRIVATE
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(SnugFormatTests PRIVATE SnugFormat GTest::gtest_main)
add_test(NAME format COMMAND SnugFormatTests)
