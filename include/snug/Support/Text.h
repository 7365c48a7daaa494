//===- Text.h - A model's text on a terminal --------------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_TEXT_H
#define SNUG_SUPPORT_TEXT_H

#include <string>
#include <string_view>

namespace snug {

/// Writes each control character of UTF-8 text as in `\u001b`, so that a name
/// can neither steer a terminal nor start a line. Those in `kept` stay.
std::string escapeControls(std::string_view text, std::string_view kept = "");

} // namespace snug

#endif // SNUG_SUPPORT_TEXT_H
