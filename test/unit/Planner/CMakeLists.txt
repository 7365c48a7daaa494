add_executable(SnugPlannerTests
  OrderingTest.cpp
)
target_link_libraries(SnugPlannerTests PRIVATE SnugPlanner GTest::gtest_main)
add_test(NAME planner COMMAND SnugPlannerTests)
