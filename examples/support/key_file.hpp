// Text files of keys, one integer per line, for the examples and the benchmarks.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace joinery::examples {

// The two sides of a join. Values from 2^63 up keep their bits, so they join as they should.
struct KeyFiles {
  std::vector<std::int64_t> build;
  std::vector<std::int64_t> probe;
};

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

inline std::string read_text(const std::string& path) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rb"));
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (const std::size_t bytes = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), bytes);
  }
  if (std::ferror(file.get()) != 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  return text;
}

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// The start of `text` for a message, with the bytes that a terminal would hide spelled out.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte >= ' ' && byte <= '~' ? std::string{c} : std::string{'\\', 'x', hex[byte / 16], hex[byte % 16]};
  }
  return '"' + shown + (text.size() > longest ? "...\"" : "\"");
}

// Calls `visit` with each line that is not blank. An invalid_argument that it throws gains the file and the line.
template <class Visit>
void for_each_line(const std::string& path, Visit visit) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const std::string text = read_text(path);
  std::string_view rest = text;
  if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line(rest.begin(),
                                std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }));
    rest.remove_prefix(line.size());
    rest.remove_prefix(std::min<std::size_t>(rest.starts_with("\r\n") ? 2 : 1, rest.size()));
    try {
      if (const std::string_view content = trimmed(line); !content.empty()) visit(content);
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(path + ':' + std::to_string(number) + ": " + error.what());
    }
  }
}

// Parses the keys of one join: all signed 64-bit integers, or all unsigned ones.
class KeyParser {
 public:
  std::int64_t operator()(std::string_view text) {
    const bool has_minus = text.starts_with('-');
    const std::int64_t key = has_minus ? parse<std::int64_t>(text) : std::int64_t(parse<std::uint64_t>(text));
    if (key < 0) (has_minus ? seen_negative_ : seen_above_signed_) = true;
    if (seen_negative_ && seen_above_signed_) {
      throw std::invalid_argument(excerpt(text) + " cannot be joined with the keys before it: no 64-bit type holds" +
                                  " both negative keys and keys above 9223372036854775807");
    }
    return key;
  }

 private:
  template <class Integer>
  static Integer parse(std::string_view text) {
    Integer value = 0;
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, value);
    if (error == std::errc::result_out_of_range) throw std::invalid_argument(excerpt(text) + " does not fit 64 bits");
    if (error != std::errc{} || end != last) {
      throw std::invalid_argument(excerpt(text) + " is not an integer; keys are plain digits in UTF-8 text," +
                                  " with no title, quotes, separators or decimals");
    }
    return value;
  }

  bool seen_negative_ = false;
  bool seen_above_signed_ = false;
};

inline KeyFiles read_key_files(const std::string& build_path, const std::string& probe_path) {
  KeyFiles keys;
  KeyParser parse;
  for_each_line(build_path, [&](std::string_view line) { keys.build.push_back(parse(line)); });
  for_each_line(probe_path, [&](std::string_view line) { keys.probe.push_back(parse(line)); });
  return keys;
}

// A graph as "from,to" lines under one header line. Joining its sources (build) with its targets (probe) gives the
// paths of two edges.
inline KeyFiles read_edge_file(const std::string& path) {
  KeyFiles keys;
  KeyParser parse;
  bool is_header = true;
  for_each_line(path, [&](std::string_view line) {
    if (std::exchange(is_header, false)) {
      if (line.find_first_not_of("0123456789+-, \t") != std::string_view::npos) return;
      throw std::invalid_argument(excerpt(line) + " is an edge, but the first line must be a header such as from,to");
    }
    const std::size_t comma = line.find(',');
    if (comma == std::string_view::npos) throw std::invalid_argument(excerpt(line) + " is not of the form from,to");
    keys.build.push_back(parse(trimmed(line.substr(0, comma))));
    keys.probe.push_back(parse(trimmed(line.substr(comma + 1))));
  });
  return keys;
}

}  // namespace joinery::examples
