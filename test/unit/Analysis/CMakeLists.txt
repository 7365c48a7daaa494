# These algorithms need no IR, so the test builds just their sources.
add_executable(SnugAnalysisTests
  IndexExprTest.cpp
  MinCutTest.cpp
  ${PROJECT_SOURCE_DIR}/lib/Analysis/IndexExpr.cpp
  ${PROJECT_SOURCE_DIR}/lib/Analysis/MinCut.cpp)
target_link_libraries(SnugAnalysisTests PRIVATE LLVM GTest::gtest_main)
add_test(NAME analysis COMMAND SnugAnalysisTests)
