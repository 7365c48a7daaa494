snug_add_layer(Planner
  Baselines/ExecuTorch.cpp
  Baselines/Nntrainer.cpp
  Baselines/Nnvm.cpp
  Baselines/Simple.cpp
  Best.cpp
  GapFit.cpp
  Holes.cpp
  LowestFirst.cpp
  Occupancy.cpp
  Ordering/OpGraph.cpp
  Ordering/Ordering.cpp
  Ordering/StartingOrders.cpp
  Ordering/Window.cpp
  Planner.cpp
  Problem.cpp
  Search/Agenda.cpp
  Search/Backtracking.cpp
  Search/Bundling.cpp
  Search/PartialPlan.cpp
  Search/Parts.cpp
  Search/Portfolio.cpp
  Search/Search.cpp
  Segments.cpp
  USES SnugSupport)
# Fused multiply-adds would make the search's choices depend on the machine.
target_compile_options(SnugPlanner PRIVATE -ffp-contract=off)
if(SNUG_SANITIZE)
  # Unoptimised and instrumented, the searches of its tests take minutes.
  target_compile_options(SnugPlanner PRIVATE -O1)
endif()
