add_executable(SnugDriverTests CompileTest.cpp KernelsTest.cpp MappedBytesTest.cpp TuningTest.cpp)
target_link_libraries(SnugDriverTests PRIVATE SnugCompiler SnugRuntime GTest::gtest_main)
add_test(NAME driver COMMAND SnugDriverTests)
