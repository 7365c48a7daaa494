/* Stands for an mlir-opt of another version: exports that, and loads a plugin.
 */
#include <dlfcn.h>

// NOLINTNEXTLINE(readability-identifier-naming): the name is LLVM's.
void LLVMGetVersion(unsigned *major, unsigned *minor, unsigned *patch) {
  *major = 19;
  *minor = *patch = 1;
}

int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW); }
