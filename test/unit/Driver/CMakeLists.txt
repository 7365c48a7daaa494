add_executable(SnugDriverTests CompileTest.cpp KernelsTest.cpp MappedBytesTest.cpp)
target_link_libraries(SnugDriverTests PRIVATE SnugCompiler SnugRuntime GTest::gtest_main)
add_test(NAME driver COMMAND SnugDriverTests)
