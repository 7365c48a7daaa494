add_executable(SnugDriverTests CompileTest.cpp MappedBytesTest.cpp)
target_link_libraries(SnugDriverTests PRIVATE SnugCompiler GTest::gtest_main)
add_test(NAME driver COMMAND SnugDriverTests)
