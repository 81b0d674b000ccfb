// The reader of key files that the examples and benchmarks share.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "examples/support/key_file.hpp"
#include "support/catch.hpp"

namespace joinery::examples {
namespace {

using Keys = std::vector<std::int64_t>;

class TextFile {
 public:
  explicit TextFile(const std::string& text)
      : path_(std::filesystem::temp_directory_path() / ("joinery_keys_" + std::to_string(std::random_device{}()))) {
    std::ofstream(path_, std::ios::binary) << text;
  }
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;
  ~TextFile() { std::filesystem::remove(path_); }

  std::string path() const { return path_; }

 private:
  std::filesystem::path path_;
};

KeyFiles read_keys(const std::string& build, const std::string& probe = "") {
  return read_key_files(TextFile(build).path(), TextFile(probe).path());
}

TEST_CASE("a key file gives the same keys however it was saved") {
  const auto text = GENERATE(as<std::string>{}, "1\n-2\n30\n", "1\n-2\n30", "1\r\n-2\r\n30\r\n", "1\r-2\r30\r",
                             "\xef\xbb\xbf"
                             "1\n-2\n30\n",
                             "\n1\n\n  \n-2\n30\n\n", " +1\t\n-2 \n030\n");
  CAPTURE(text);
  CHECK(read_keys(text).build == Keys{1, -2, 30});
}

TEST_CASE("key files hold any signed or any unsigned 64-bit keys, but not both") {
  using Limits = std::numeric_limits<std::int64_t>;
  CHECK(read_keys("-9223372036854775808\n9223372036854775807").build == Keys{Limits::min(), Limits::max()});
  CHECK(read_keys("18446744073709551615\n0").build == Keys{-1, 0});
  CHECK_THROWS_WITH(read_keys("-1", "18446744073709551615"), ContainsSubstring("no 64-bit type holds both"));
  CHECK_THROWS_WITH(read_keys("18446744073709551616"), ContainsSubstring("does not fit 64 bits"));
  CHECK_THROWS_WITH(read_keys("-9223372036854775809"), ContainsSubstring("does not fit 64 bits"));
}

TEST_CASE("a line that is no key is named by its number and its text") {
  const auto line = GENERATE(as<std::string>{}, "id", "1.5", "1,000", "1 2", "1e3", "-", "+", "+-1", "\\N");
  CHECK_THROWS_WITH(read_keys("7\r\n\r\n" + line + "\r\n"),
                    ContainsSubstring(":3: \"" + line + "\" is not an integer"));
}

TEST_CASE("a key file that cannot be read is named") {
  CHECK_THROWS_WITH(read_text(JOINERY_TEST_DATA "/absent"), ContainsSubstring("absent: No such file"));
  CHECK_THROWS_WITH(read_text("."), ContainsSubstring("cannot read ."));
}

TEST_CASE("an edge file has a header, then sources and targets") {
  const KeyFiles edges = read_edge_file(TextFile("from,to\r\n1,2\r\n3, 4\r\n").path());
  CHECK(edges.build == Keys{1, 3});
  CHECK(edges.probe == Keys{2, 4});
  CHECK_THROWS_WITH(read_edge_file(TextFile("1,2\n3,4\n").path()), ContainsSubstring("must be a header"));
  CHECK_THROWS_WITH(read_edge_file(TextFile("from;to\n1;2\n").path()), ContainsSubstring("not of the form from,to"));
}

}  // namespace
}  // namespace joinery::examples
