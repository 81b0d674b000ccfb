// Seeded random inputs, and the check of every kind on them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "suite/driver.hpp"
#include "suite/shapes.hpp"

namespace joinery::test::suite {

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  // Successive rounds go through the sizes and the shares of nulls, so that few rounds reach all of them.
  Input input(const std::vector<Type>& types, std::size_t round, bool selects = false) {
    constexpr std::size_t build_sizes[] = {150, 600, 9, 70, 1, 300, 33, 0};
    constexpr std::size_t probe_sizes[] = {200, 90, 700, 17, 130, 1, 0};
    constexpr std::size_t null_percents[] = {10, 0, 2, 45, 0, 20, 100, 3, 70};
    const std::size_t build_rows = build_sizes[round % std::size(build_sizes)];
    const std::size_t probe_rows = probe_sizes[round % std::size(probe_sizes)];
    is_dense_ = round % 3 == 1;
    // Every other build has no key twice, which both tables have paths for.
    const std::size_t keys = round % 2 == 1 ? build_rows + 1 : build_rows / pick<std::size_t>({1, 3, 12}) + 1;
    Input made{types, side(types, build_rows, keys, round % 2 == 1, null_percents[round % std::size(null_percents)]),
               side(types, probe_rows, keys * pick<std::size_t>({1, 2, 8}), false, pick<std::size_t>({0, 5, 40}))};
    if (selects) {
      made.selection.emplace(probe_rows * 3 / 4);
      for (Row& row : *made.selection) row = static_cast<Row>(below(probe_rows));
    }
    return made;
  }

  Tuning tuning() {
    return {.seed = pick<std::uint64_t>({0, 1, random_()}),
            .hash_mask = pick<std::uint64_t>({0, 0xf000'0000'0000'000f, ~std::uint64_t{0}}),
            .workers = pick<std::size_t>({1, 1, 2, 5}),
            .instruction_set = pick({0U, 1U, 2U}),
            .buckets_per_row = pick({1e-9, 0.05, 0.5, 1.05, 4.0}),
            .has_little_scratch = below(3) == 0};
  }

  Feeding feeding(std::size_t round) {
    constexpr std::size_t buffer_sizes[] = {61, 1000, 17, 1, 2, 512, 3};
    return {pick<std::size_t>({1, 2, 4}), buffer_sizes[round % std::size(buffer_sizes)], below(4) == 0};
  }

  Residual residual() { return {.mask = pick({1U, 3U, 31U})}; }

  // Draws each row's key from the first `keys`, or else takes them in turn.
  Side side(const std::vector<Type>& types, std::size_t rows, std::size_t keys, bool in_turn,
            std::size_t null_percent) {
    Side made{std::vector<Values>(types.size()), pick<std::size_t>({0, 0, 5, 63, 70}), pick<std::size_t>({0, 3})};
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t key = in_turn ? row : below(keys);
      for (std::size_t i = 0; i < types.size(); ++i) {
        // Different keys agree in some columns, so that it matters which are null.
        const std::size_t id =
            i + 1 == types.size() ? key >> std::min<std::size_t>(i, 4) : (key >> i % 4) % 2 * (i + 1);
        made.columns[i].push_back(below(100 * types.size()) < null_percent * (types.size() + 1) / 2 ||
                                          null_percent == 100
                                      ? Value(null)
                                      : value(types[i], id));
      }
    }
    return made;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  // The first ids are the values that tend to be reserved or mistaken.
  Value value(const Type& type, std::size_t id) {
    if (type.family == Family::string) return text(id);
    if (type.family == Family::floating) return real(id, type.width);
    const std::size_t bits = 8 * (type.family == Family::part ? type.width / 2 : type.width);
    const UInt128 ones = ~UInt128{0} >> (128 - bits);
    const UInt128 reserved[] = {0, ones, ones / 2, ones / 2 + 1};
    const UInt128 scattered = UInt128{id * 0x9e37'79b9'7f4a'7c15} << (id % 2 == 0 ? 0 : bits / 2);
    const UInt128 dense = type.family == Family::unsigned_integer ? ones - id : UInt128{id} - 20;
    return static_cast<Int128>((is_dense_ ? dense : id < std::size(reserved) ? reserved[id] : scattered) & ones);
  }

  double real(std::size_t id, std::size_t width) {
    const std::uint64_t sign = random_() << 63;
    if (id == 0) return std::bit_cast<double>(sign);
    if (id == 1) return std::bit_cast<double>(sign | 0x7ff8'0000'0000'0000 | random_() >> 13);
    const double least =
        width == 4 ? std::numeric_limits<float>::denorm_min() : std::numeric_limits<double>::denorm_min();
    const double magnitude = id < 4   ? std::numeric_limits<double>::infinity()
                             : id < 6 ? least
                                      : static_cast<double>(id / 2) * 0.25;  // NOLINT(bugprone-integer-division)
    return id % 2 == 0 ? magnitude : -magnitude;
  }

  // Strings of one length differ in one or two bytes, which may be anywhere, and may be zero.
  static std::string text(std::size_t id) {
    constexpr std::size_t sizes[] = {1, 2, 3, 4, 7, 8, 9, 12, 13, 16, 17, 33, 50};
    if (id == 0) return {};
    std::string made(sizes[id % std::size(sizes)], 'x');
    const std::size_t variant = id / std::size(sizes);
    made[variant * 5 % made.size()] = static_cast<char>(variant);
    if (variant > 255) made += std::to_string(variant / 256);
    return made;
  }

  std::mt19937_64 random_;
  bool is_dense_ = false;
};

#if defined(JOINERY_CUDA_EMULATED)
inline constexpr std::size_t usual_rounds = 4;
#else
inline constexpr std::size_t usual_rounds = 18;
#endif

// Every kind, with and without a residual, each time under another tuning.
inline void check_all_kinds(const Subject& subject, const Input& input, const Feeding& feeding, Generator& generator) {
  const std::vector<Candidates> candidates = by_nested_loops(input);
  const PlacedJoin join(subject, input, feeding);
  for (const JoinKind kind : all_kinds) {
    const Residual residual = generator.residual();
    join.check({kind, std::nullopt, generator.tuning()}, expected_answer(kind, input, candidates, {}));
    join.check({kind, residual, generator.tuning()}, expected_answer(kind, input, candidates, residual));
  }
}

inline void check_properties(const Subject& subject, const std::vector<Type>& types,
                             std::size_t rounds = usual_rounds) {
  std::uint64_t seed = 0;
  for (const Type& type : types) seed = seed * 131 + type.width * 8 + static_cast<std::size_t>(type.family);
  Generator generator(seed);
  for (std::size_t round = 0; round < rounds; ++round) {
    CAPTURE(seed, round);
    const Input input = generator.input(types, round, subject.selects);
    check_all_kinds(subject, input, generator.feeding(round), generator);
  }
}

template <class Shape>
void check_properties(std::size_t rounds = usual_rounds) {
  check_properties(subject<Shape>(), Shape::types(), rounds);
}

}  // namespace joinery::test::suite
