//===- ProgressBar.h - Show how far a tool has come -------------*- C++ -*-===//

#ifndef SNUG_TOOLS_PROGRESSBAR_H
#define SNUG_TOOLS_PROGRESSBAR_H

#include <algorithm>
#include <iostream>
#include <string>
#include <unistd.h>
#include <utility>

namespace snug {

/// One line of standard error, if that is a terminal. It is empty again once
/// the bar is gone.
class ProgressBar {
public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar &) = delete;
  ~ProgressBar() { erase(); }

  void show(const std::string &line) {
    if (!isatty(STDERR_FILENO))
      return;
    std::cerr << "\r" + line + "\033[K";
    isShown = true;
  }

  void show(double doneShare, const std::string &text) {
    auto filled = static_cast<size_t>(std::min(doneShare, 1.0) * width);
    show("[" + std::string(filled, '#') + std::string(width - filled, ' ') +
         "] " + text);
  }

  void erase() {
    if (std::exchange(isShown, false))
      std::cerr << "\r\033[K";
  }

private:
  static constexpr size_t width = 40;

  bool isShown = false;
};

} // namespace snug

#endif // SNUG_TOOLS_PROGRESSBAR_H
