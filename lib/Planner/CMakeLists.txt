add_library(SnugPlanner STATIC
  GapFit.cpp
  LowestFirst.cpp
  Occupancy.cpp
  Ordering/OpGraph.cpp
  Ordering/Ordering.cpp
  Ordering/StartingOrders.cpp
  Ordering/Window.cpp
  Planner.cpp
  Problem.cpp
)
