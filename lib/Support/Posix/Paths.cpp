//===- Paths.cpp - The names of files on POSIX ----------------------------===//

#include "snug/Support/Paths.h"

std::filesystem::path snug::toPath(const std::string &text) { return text; }

std::string snug::toUtf8(const std::filesystem::path &path) { return path; }
