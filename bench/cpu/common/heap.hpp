// Every contender's memory comes from one replacement of operator new, which counts it and asks for huge pages.
#pragma once

#include <cstddef>

namespace joinery::bench {

// The bytes allocated since its construction. Only one meter may be in use at a time.
class HeapMeter {
 public:
  HeapMeter();

  std::size_t live_bytes() const;
  std::size_t peak_bytes() const;

 private:
  std::size_t bytes_at_start_;
};

}  // namespace joinery::bench
