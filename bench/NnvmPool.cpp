//===- NnvmPool.cpp - The size of MXNet's pool, for a benchmark -----------===//
// Reads lines of `problem lower upper size`, with problems numbered from 0, and
// prints the bytes that the pool holds after serving them in that order.
//===----------------------------------------------------------------------===//

#include "snug/Planner/Planner.h"

#include <iostream>

using namespace snug;

int main() {
  std::vector<std::vector<planner::Buffer>> problems;
  size_t problem = 0;
  planner::Buffer buffer;
  while (std::cin >> problem >> buffer.lower >> buffer.upper >>
         buffer.sizeBytes) {
    problems.resize(std::max(problems.size(), problem + 1));
    problems[problem].push_back(buffer);
  }
  Result<uint64_t> poolBytes = planner::computeNnvmPoolBytes(problems);
  if (!poolBytes.ok()) {
    std::cerr << "error: " << poolBytes.error().message << "\n";
    return 1;
  }
  std::cout << *poolBytes << "\n";
  return 0;
}
