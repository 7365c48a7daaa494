//===- TextTest.cpp - A model's text on a terminal ------------------------===//

#include "snug/Support/Text.h"

#include <gtest/gtest.h>

namespace snug {
namespace {

TEST(Text, EscapesControlsAndNothingElse) {
  EXPECT_EQ(escapeControls("a\x1b[2J\n\x7f\xC2\x9B."),
            R"(a\u001b[2J\u000a\u007f\u009b.)");
  EXPECT_EQ(escapeControls("a\n\r", "\n"), "a\n\\u000d");
  // The second bytes of the first two are those of controls.
  EXPECT_EQ(escapeControls("Û犬\xC2\xA0😀"), "Û犬\xC2\xA0😀");
}

} // namespace
} // namespace snug
