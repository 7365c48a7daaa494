//===- ProgressBar.h - Show how far compiling has come ----------*- C++ -*-===//

#ifndef SNUG_TOOLS_SNUG_COMPILE_PROGRESSBAR_H
#define SNUG_TOOLS_SNUG_COMPILE_PROGRESSBAR_H

#include "snug/Emit/Report.h"
#include "llvm/Support/raw_ostream.h"

namespace snug {

/// One line of a terminal, which is empty again once the bar is gone.
class ProgressBar {
public:
  explicit ProgressBar(llvm::raw_ostream &stream) : stream(stream) {}
  ProgressBar(const ProgressBar &) = delete;
  ~ProgressBar() {
    if (isShown)
      stream << "\r\033[K";
  }

  void show(const llvm::Twine &line) {
    if (!stream.is_displayed())
      return;
    stream << "\r" + line.str() + "\033[K";
    isShown = true;
  }

  void update(uint64_t doneBytes, uint64_t totalBytes) {
    if (totalBytes < minTotalBytes)
      return;
    size_t filled = std::min(doneBytes, totalBytes) * width / totalBytes;
    show("[" + std::string(filled, '#') + std::string(width - filled, ' ') +
         "] " + formatSize(doneBytes) + " of " + formatSize(totalBytes));
  }

private:
  /// Less is written before the bar could be read.
  static constexpr uint64_t minTotalBytes = 32 << 20;
  static constexpr size_t width = 40;

  llvm::raw_ostream &stream;
  bool isShown = false;
};

} // namespace snug

#endif // SNUG_TOOLS_SNUG_COMPILE_PROGRESSBAR_H
