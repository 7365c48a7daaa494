//===- Text.cpp - A model's text on a terminal ----------------------------===//

#include "snug/Support/Text.h"

std::string snug::escapeControls(std::string_view text, std::string_view kept) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  unsigned char previous = 0;
  for (char character : text) {
    auto code = static_cast<unsigned char>(character);
    // U+0080 to U+009F take two bytes.
    bool endsWideControl = previous == 0xC2 && 0x80 <= code && code < 0xA0;
    previous = code;
    if (endsWideControl)
      escaped.pop_back();
    if (endsWideControl || code == 0x7F ||
        (code < ' ' && kept.find(character) == std::string_view::npos))
      escaped += {'\\', 'u', '0', '0', digits[code / 16], digits[code % 16]};
    else
      escaped += character;
  }
  return escaped;
}
