add_library(SnugPlanner STATIC
  GapFit.cpp
  LowestFirst.cpp
  Occupancy.cpp
  Planner.cpp
  Problem.cpp
)
