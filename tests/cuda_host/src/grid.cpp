// Runs a kernel: one block at a time, with blocks and threads in a seeded random order.
//
// A thread starts on whichever fiber is free, and keeps it only if it has to wait. So a kernel
// without barriers is a loop on a single fiber.
#include <map>
#include <memory>
#include <numeric>
#include <vector>

#include "fiber.hpp"
#include "runtime.hpp"
#include "sanitizer.hpp"

// The array that the library declares as extern __shared__.
namespace joinery::detail::gpu {
thread_local std::uint64_t dynamic_shared_memory[(227 << 10) / 8];
}

namespace cuda_host {
namespace {

using joinery::detail::gpu::dynamic_shared_memory;

// A kernel must ask for more dynamic shared memory than this.
constexpr std::size_t usual_shared_bytes = 48 << 10;

constexpr unsigned max_block_threads = 1024;
constexpr unsigned max_grid_blocks = 0x7fff'ffff;

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// Removes any one of `values`.
  unsigned take(std::vector<unsigned>& values) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    std::swap(values[(state_ >> 32) * values.size() >> 32], values.back());
    const unsigned taken = values.back();
    values.pop_back();
    return taken;
  }

 private:
  std::uint64_t state_;
};

std::vector<unsigned> indices_below(unsigned count) {
  std::vector<unsigned> indices(count);
  std::iota(indices.begin(), indices.end(), 0U);
  return indices;
}

template <class Visit>
void for_each_lane(unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

class Block {
 public:
  Block(const Work& kernel, Random& random)
      : kernel_(kernel),
        random_(random),
        fibers_(blockDim.x),
        warps_((blockDim.x + warpSize - 1) / warpSize),
        ready_(indices_below(blockDim.x)),
        running_threads_(blockDim.x) {
    for (const unsigned thread : ready_) warps_[thread / warpSize].running |= lane_bit(thread);
  }

  static Block& current() {
    if (current_ == nullptr) undefined_behaviour("a device function is called on the host");
    return *current_;
  }

  void run() {
    current_ = this;
    choose_thread();
    switch_to_chosen_thread();
    if (running_threads_ != 0) undefined_behaviour("threads wait at different barriers");
    current_ = nullptr;
  }

  int meet_block(bool vote) {
    votes_ += vote ? 1 : 0;
    at_barrier_.push_back(threadIdx.x);
    release_barrier();
    wait();
    return counted_votes_;
  }

  const WarpValues& meet_warp(unsigned mask, std::uint64_t bits) {
    if ((mask & lane_bit(threadIdx.x)) == 0) undefined_behaviour("a lane is not in its own mask");
    Warp& warp = warps_[threadIdx.x / warpSize];
    const WarpValues* result = nullptr;
    warp.waiting |= lane_bit(threadIdx.x);
    warp.offered[lane()] = bits;
    warp.masks[lane()] = mask;
    warp.results[lane()] = &result;
    release_lanes(warp, mask);
    wait();
    return *result;
  }

 private:
  struct Warp {
    unsigned running = 0;
    unsigned waiting = 0;
    std::array<std::uint64_t, warpSize> offered{};
    std::array<unsigned, warpSize> masks{};
    std::array<const WarpValues**, warpSize> results{};
    WarpValues of_whole_warp;  // No lane can meet the whole warp again until all have read this.
    std::array<WarpValues, warpSize> of_lanes;
  };

  static unsigned lane_bit(unsigned thread) { return 1U << thread % warpSize; }

  static std::vector<std::unique_ptr<Fiber>>& idle_fibers() {
    static std::vector<std::unique_ptr<Fiber>> fibers;
    return fibers;
  }

  static Fiber* take_idle_fiber() {
    if (idle_fibers().empty()) return new Fiber(&serve_threads);
    Fiber* const fiber = idle_fibers().back().release();
    idle_fibers().pop_back();
    return fiber;
  }

  static void serve_threads() {
    for (;;) {
      Block& block = current();
      do {
        block.kernel_();
        block.exit_thread();
        block.choose_thread();
      } while (block.has_thread_ && block.fibers_[threadIdx.x] == nullptr);
      idle_fibers().emplace_back(block.fiber_);
      block.switch_to_chosen_thread();
    }
  }

  void choose_thread() {
    has_thread_ = !ready_.empty();
    if (has_thread_) threadIdx.x = random_.take(ready_);
  }

  void switch_to_chosen_thread() {
    if (!has_thread_) return Fiber::return_to_host();
    Fiber* const waiting = fibers_[threadIdx.x];
    fiber_ = waiting != nullptr ? waiting : take_idle_fiber();
    fiber_->resume();
  }

  void wait() {
    fibers_[threadIdx.x] = fiber_;
    choose_thread();
    switch_to_chosen_thread();
  }

  /// Nobody waits for a thread that has exited.
  void exit_thread() {
    Warp& warp = warps_[threadIdx.x / warpSize];
    warp.running &= ~lane_bit(threadIdx.x);
    --running_threads_;
    for_each_lane(warp.waiting, [&](unsigned waiter) { release_lanes(warp, warp.masks[waiter]); });
    release_barrier();
  }

  void release_barrier() {
    if (at_barrier_.size() != running_threads_) return;
    counted_votes_ = std::exchange(votes_, 0);
    ready_.swap(at_barrier_);
  }

  void release_lanes(Warp& warp, unsigned mask) {
    const unsigned lanes = mask & warp.running;
    bool complete = (lanes & ~warp.waiting) == 0;
    if (complete) for_each_lane(lanes, [&](unsigned each) { complete &= warp.masks[each] == mask; });
    if (!complete) return;
    warp.waiting &= ~lanes;
    if (mask == ~0U) warp.of_whole_warp = {warp.offered, lanes};
    for_each_lane(lanes, [&](unsigned each) {
      if (mask != ~0U) warp.of_lanes[each] = {warp.offered, lanes};
      *warp.results[each] = mask == ~0U ? &warp.of_whole_warp : &warp.of_lanes[each];
      ready_.push_back(threadIdx.x - lane() + each);
    });
  }

  static inline Block* current_ = nullptr;

  const Work& kernel_;
  Random& random_;
  std::vector<Fiber*> fibers_;  // Null until the thread first waits.
  std::vector<Warp> warps_;
  std::vector<unsigned> ready_;
  std::vector<unsigned> at_barrier_;
  unsigned running_threads_;
  Fiber* fiber_ = nullptr;
  bool has_thread_ = false;
  int votes_ = 0;
  int counted_votes_ = 0;
};

bool is_line_of_at_most(dim3 shape, unsigned limit) {
  return shape.x >= 1 && shape.x <= limit && shape.y == 1 && shape.z == 1;
}

std::map<const void*, std::size_t>& shared_bytes_asked_for() {
  static std::map<const void*, std::size_t> of_kernels;
  return of_kernels;
}

/// Under AddressSanitizer, only the dynamic shared memory that the launch has asked for can be touched.
void run_grid(const cudaLaunchConfig_t& config, const Work& thread) {
  char* const unasked = reinterpret_cast<char*>(dynamic_shared_memory) + config.dynamicSmemBytes;
  const std::size_t unasked_bytes = sizeof dynamic_shared_memory - config.dynamicSmemBytes;
  if (__asan_poison_memory_region != nullptr) __asan_poison_memory_region(unasked, unasked_bytes);
  // The search for uses after return would give each of a thousand fibers a second stack, and double a test's time.
  if (__asan_suppress_fake_stack != nullptr) __asan_suppress_fake_stack();
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  Random random(runtime().device.schedule_seed);
  for (auto blocks = indices_below(gridDim.x); !blocks.empty();) {
    blockIdx.x = random.take(blocks);
    fill_with_garbage(dynamic_shared_memory, config.dynamicSmemBytes);
    Block(thread, random).run();
  }
  if (__asan_unsuppress_fake_stack != nullptr) __asan_unsuppress_fake_stack();
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(unasked, unasked_bytes);
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, Work thread) {
  const std::lock_guard lock(runtime().mutex);
  if (!is_line_of_at_most(config.gridDim, max_grid_blocks) || !is_line_of_at_most(config.blockDim, max_block_threads)) {
    return remember(cudaErrorInvalidConfiguration);
  }
  const std::size_t allowed = shared_bytes_asked_for().try_emplace(kernel, usual_shared_bytes).first->second;
  if (config.dynamicSmemBytes > std::min(allowed, static_cast<std::size_t>(runtime().device.shared_bytes))) {
    return remember(cudaErrorInvalidValue);
  }
  return submit(config.stream, [config, work = std::move(thread)] { run_grid(config, work); });
}

const WarpValues& meet_warp(unsigned mask, std::uint64_t bits) { return Block::current().meet_warp(mask, bits); }

unsigned lanes_holding(unsigned mask, std::uint64_t offered, std::uint64_t wanted) {
  const WarpValues& values = meet_warp(mask, offered);
  unsigned lanes = 0;
  for (unsigned each = 0; each < warpSize; ++each) {
    lanes |= (values.bits[each] == wanted ? 1U : 0U) << each;
  }
  return lanes & values.lanes;
}

std::uint64_t read_lane(unsigned mask, std::uint64_t offered, unsigned source) {
  const WarpValues& values = meet_warp(mask, offered);
  std::uint64_t bits = values.bits[source];
  if ((values.lanes >> source & 1) == 0) fill_with_garbage(&bits, sizeof bits);
  return bits;
}

}  // namespace cuda_host

int __syncthreads_count(int predicate) { return cuda_host::Block::current().meet_block(predicate != 0); }

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  return cuda_host::fallible_call([&] {
    if (value < 0 || value > cuda_host::runtime().device.shared_bytes) return cudaErrorInvalidValue;
    cuda_host::shared_bytes_asked_for()[kernel] = static_cast<std::size_t>(value);
    return cudaSuccess;
  });
}
