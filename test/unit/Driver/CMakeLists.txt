add_executable(SnugDriverTests CompileTest.cpp MappedBytesTest.cpp)
snug_use_compiler(SnugDriverTests)
target_link_libraries(SnugDriverTests PRIVATE SnugDriver GTest::gtest_main)
add_test(NAME driver COMMAND SnugDriverTests)
