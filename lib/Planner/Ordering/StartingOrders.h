//===- StartingOrders.h - Orders made in one pass ---------------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_ORDERING_STARTINGORDERS_H
#define SNUG_LIB_PLANNER_ORDERING_STARTINGORDERS_H

#include "OpGraph.h"

namespace snug::planner {

/// Valid orders that suit different shapes of graph.
std::vector<Order> makeStartingOrders(const OpGraph &graph);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_ORDERING_STARTINGORDERS_H
