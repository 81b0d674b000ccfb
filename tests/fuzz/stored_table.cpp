// Whatever the bytes, loading either throws FormatError or gives a table that is consistent.
//
// An input is a list of edits to a valid table, so the fuzzer needs no corpus to get past the header:
// a byte to choose the table, then 4 bytes for each edit (what to do, a 16-bit place, a value).
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <span>
#include <vector>

#include "support/stored_samples.hpp"

namespace joinery::test::stored {
namespace {

using Input = std::span<const std::uint8_t>;

void edit(Bytes& bytes, std::uint8_t action, std::size_t place, std::uint8_t value) {
  const std::size_t at = place % (bytes.size() - sizeof(std::uint64_t) + 1);
  const auto position = bytes.begin() + static_cast<std::ptrdiff_t>(at);
  const auto step = std::uint64_t{value} - 128;
  const auto add = [&](std::size_t to) { detail::store(&bytes[to], detail::load<std::uint64_t>(&bytes[to]) + step); };
  switch (action % 8) {
    case 0:
      return add(at);
    case 1:  // moves several pointers or ranks alike
      for (std::size_t i = 0; i <= action / 8U && at + 8 * i + 8 <= bytes.size(); ++i) add(at + 8 * i);
      return;
    case 2:
      bytes.insert(position, action / 8U, std::byte{value});
      return;
    case 3:
      if (bytes.size() > 64) bytes.erase(position, position + action / 8 % 8 + 1);
      return;
    case 4:  // repeats a key
      return detail::store(&bytes[at], detail::load<std::uint64_t>(&bytes[at - std::min<std::size_t>(at, value)]));
    case 5:
      *position ^= std::byte{1} << value % 8;
      return;
    default:
      *position = std::byte{value};
  }
}

template <class Table>
void try_to_load(Bytes edited, const std::vector<typename Table::key_type>& probe_keys, Input edits, bool in_place) {
  for (; edits.size() >= 4; edits = edits.subspan(4)) {
    edit(edited, edits[0], detail::load<std::uint16_t>(&edits[1]), edits[3]);
  }
  repair_checksum(edited);
  const Bytes bytes = edited;  // without spare capacity, so that the sanitizer sees a read past the end
  try {
    if (!is_consistent(in_place ? map_table<Table>(bytes) : load_table<Table>(bytes), probe_keys)) std::abort();
  } catch (const FormatError&) {
    return;
  }
}

void fuzz(Input input) {
  static const auto targets = [] {
    std::vector<std::function<void(Input, bool)>> all;
    for_each_sample([&]<class Table>(const Sample<Table>& sample) {
      all.emplace_back([bytes = sample.bytes(), keys = sample.keys](Input edits, bool in_place) {
        try_to_load<Table>(bytes, keys, edits, in_place);
      });
    });
    return all;
  }();
  if (!input.empty()) targets[input[0] / 2U % targets.size()](input.subspan(1), input[0] % 2 == 0);
}

}  // namespace
}  // namespace joinery::test::stored

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  joinery::test::stored::fuzz({data, size});
  return 0;
}
