//===- ParseErrors.cpp - Find the errors after the first ------------------===//
// MLIR's parser stops at the first error. So the op around each error, told by
// its indentation, is replaced by a stand-in on the same line, and the text is
// parsed again. The types of a stand-in's results are learnt from the parser's
// complaints about their uses.
//===----------------------------------------------------------------------===//

#include "ParseErrors.h"

#include "snug/Dialect/Snug.h"
#include "llvm/Support/Regex.h"

#include <map>

using namespace mlir;
using namespace snug;

/// Each round parses the whole text, less its weights.
constexpr unsigned maxRounds = 400;
constexpr size_t maxParsedBytes = size_t(1) << 30;

namespace {
struct ParseError {
  Location location;
  std::string message;
};

struct StandIn {
  /// `%name` or `%name:2`, and any more, as written.
  std::string definition;
  SmallVector<std::string> names, types;
};

class PatchedText {
public:
  explicit PatchedText(StringRef text) { text.split(lines, '\n'); }

  std::string print() const {
    std::string text;
    for (auto [number, line] : llvm::enumerate(lines)) {
      auto standIn = standIns.find(number);
      text += standIn == standIns.end()
                  ? line.str()
                  : standIn->second.definition +
                        "= builtin.unrealized_conversion_cast to " +
                        llvm::join(standIn->second.types, ", ") + " {" +
                        unparsedAttrName.str() + "}";
      text += '\n';
    }
    return text;
  }

  /// Whether the message is about a stand-in's type, which it then corrects.
  bool learnType(StringRef message) {
    SmallVector<StringRef> parts;
    llvm::Regex mismatch(
        "^use of value '(%[^']+)' expects different type.*: '(.+)' vs 'none'");
    if (!mismatch.match(message, &parts))
      return false;
    // The message leaves out which of an op's results it is: try them in turn.
    for (StandIn &standIn : llvm::reverse(llvm::make_second_range(standIns))) {
      for (auto [name, type] : llvm::zip_equal(standIn.names, standIn.types)) {
        if (name == parts[1] && type == "none") {
          type = parts[2].str();
          return true;
        }
      }
    }
    return false;
  }

  StringRef getLine(size_t number) const {
    return number < lines.size() ? lines[number] : "";
  }

  bool isStandIn(size_t line) const { return standIns.contains(line); }

  /// Replaces the innermost op with results that spans this line, if any.
  bool removeOpAt(size_t faulty) {
    llvm::Regex definition("^[ \t]*%[-%[:alnum:]_$.:, ]*=");
    for (size_t first = std::min(faulty, lines.size() - 1) + 1; first-- > 0;) {
      if (!definition.match(lines[first]) || standIns.contains(first))
        continue;
      size_t end = first + 1;
      while (end < lines.size() && continues(lines[first], lines[end]))
        ++end;
      if (end <= faulty)
        continue;
      standIns.erase(standIns.lower_bound(first), standIns.lower_bound(end));
      standIns[first] = createStandIn(lines[first].split('=').first);
      std::fill(lines.begin() + first + 1, lines.begin() + end, "");
      return true;
    }
    return false;
  }

private:
  static bool continues(StringRef first, StringRef line) {
    size_t indent = line.find_first_not_of(" \t\r"),
           firstIndent = first.find('%');
    return indent > firstIndent ||
           (indent == firstIndent && StringRef("^}").contains(line[indent]));
  }

  static StandIn createStandIn(StringRef definition) {
    StandIn standIn{definition.str()};
    for (StringRef group : llvm::split(definition, ',')) {
      auto [name, digits] = group.trim().split(':');
      uint8_t count = 1;
      digits.getAsInteger(10, count);
      standIn.names.append(count, name.str());
      standIn.types.append(count, "none");
    }
    return standIn;
  }

  SmallVector<StringRef> lines;
  std::map<size_t, StandIn> standIns;
};
} // namespace

/// The parser cannot know that the text is of an older TOSA.
static std::string explain(const std::string &message, StringRef line) {
  return StringRef(message).contains("tosa.") || line.contains("tosa.")
             ? message + "; " + tosaAdvice.str()
             : message;
}

OwningOpRef<ModuleOp> snug::reportParseErrors(const TextWithoutWeights &model,
                                              StringRef path,
                                              MLIRContext &context) {
  PatchedText patched(model.text);
  size_t parsedBytes = 0;
  for (unsigned round = 0; round < maxRounds && parsedBytes < maxParsedBytes;
       ++round) {
    std::string source = round == 0 ? model.text : patched.print();
    parsedBytes += source.size();
    std::optional<ParseError> error;
    {
      ScopedDiagnosticHandler capture(&context, [&](Diagnostic &diagnostic) {
        if (!error && diagnostic.getSeverity() == DiagnosticSeverity::Error)
          error = ParseError{diagnostic.getLocation(), diagnostic.str()};
      });
      if (auto module = model.parse(source, path, context))
        return module;
    }
    if (!error)
      break;
    if (patched.learnType(error->message))
      continue;
    auto place = dyn_cast<FileLineColLoc>(error->location);
    bool isInText = place && place.getFilename() == path;
    // One that follows a stand-in on its line is a consequence, not news.
    if (isInText && patched.isStandIn(place.getLine() - 1))
      break;
    emitError(error->location,
              explain(error->message,
                      isInText ? patched.getLine(place.getLine() - 1) : ""));
    if (!isInText || !patched.removeOpAt(place.getLine() - 1))
      break;
  }
  return nullptr;
}
