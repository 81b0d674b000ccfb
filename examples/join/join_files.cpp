// Joins two files of keys, on either device.
#include <cstdio>
#include <exception>
#include <print>
#include <stdexcept>
#include <string>
#include <vector>

#include "../support/key_file.hpp"
#include "timed_join.hpp"

namespace {

constexpr const char* usage =
    "usage: join_files [--cpu | --gpu] BUILD_KEYS PROBE_KEYS\n"
    "Counts the pairs of rows with equal keys, on the CPU unless --gpu is given. Each file has one integer per line,\n"
    "signed or unsigned, of up to 64 bits. Blank lines are skipped. The table is built on the first file.\n";

struct Arguments {
  bool wants_help = false;
  bool on_gpu = false;
  std::vector<std::string> paths;
};

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  for (const std::string& word : words) {
    if (word == "--help" || word == "-h") {
      arguments.wants_help = true;
    } else if (word == "--cpu" || word == "--gpu") {
      arguments.on_gpu = word == "--gpu";
    } else if (word.starts_with("--")) {
      throw std::invalid_argument("unknown option " + word + "; --help lists the options");
    } else {
      arguments.paths.push_back(word);
    }
  }
  return arguments;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace joinery::examples;

  const Arguments arguments = parse_arguments({argv + 1, argv + argc});
  if (arguments.wants_help || arguments.paths.size() != 2) {
    std::fputs(usage, arguments.wants_help ? stdout : stderr);
    return arguments.wants_help ? 0 : 2;
  }
  if (arguments.on_gpu && !why_no_gpu().empty()) throw std::runtime_error(why_no_gpu());

  const KeyFiles keys = read_key_files(arguments.paths[0], arguments.paths[1]);
  std::println("Joining {} build rows with {} probe rows", keys.build.size(), keys.probe.size());
  if (arguments.on_gpu) {
    print("GPU", join_on_gpu(keys.build, keys.probe));
  } else {
    print("CPU", join_on_cpu(keys.build, keys.probe));
  }
  return 0;
} catch (const std::exception& error) {
  std::println(stderr, "join_files: {}", error.what());
  return 1;
}
