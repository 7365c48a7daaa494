add_executable(SnugPlannerTests
  BaselinesTest.cpp
  Cases.cpp
  HolesTest.cpp
  OrderingTest.cpp
  PlannerTest.cpp
  SearchTest.cpp
)
target_include_directories(SnugPlannerTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Planner)
target_link_libraries(SnugPlannerTests PRIVATE SnugPlanner GTest::gtest_main)
add_test(NAME planner COMMAND SnugPlannerTests)
