add_executable(SnugAnalysisTests IndexExprTest.cpp MinCutTest.cpp)
target_link_libraries(SnugAnalysisTests PRIVATE SnugAnalysis GTest::gtest_main)
add_test(NAME analysis COMMAND SnugAnalysisTests)
