// An Executor for programs that have no scheduler of their own.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include <joinery/cpu/runtime/executor.hpp>

namespace joinery {

// The calling thread is one of the workers. Several threads may call run() at once, and so may a task.
class ThreadPool final : public Executor {
 public:
  // A template, so that only the files which make a pool compile std::thread's machinery.
  template <class = void>
  explicit ThreadPool(std::size_t workers = std::max(1U, std::thread::hardware_concurrency())) {
    if (workers == 0) throw std::invalid_argument("joinery: a ThreadPool needs at least one worker");
    try {
      while (threads_.size() + 1 < workers) threads_.emplace_back([this] { serve(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override { stop(); }

  std::size_t concurrency() const override { return threads_.size() + 1; }

  void run(std::size_t count, const std::function<void(std::size_t)>& task) override {
    if (count == 0) return;
    Job job{&task, count};
    std::unique_lock lock(mutex_);
    link_to(nullptr) = &job;
    changed_.notify_all();
    while (job.started < count) run_next_task(job, lock);
    changed_.wait(lock, [&] { return job.finished == count; });
  }

 private:
  struct Job {
    const std::function<void(std::size_t)>* task;
    std::size_t count;
    std::size_t started = 0;
    std::size_t finished = 0;
    Job* next = nullptr;
  };

  Job*& link_to(const Job* job) {
    Job** link = &open_jobs_;
    while (*link != job) link = &(*link)->next;
    return *link;
  }

  void run_next_task(Job& job, std::unique_lock<std::mutex>& lock) noexcept {
    const std::size_t index = job.started++;
    if (job.started == job.count) link_to(&job) = job.next;
    lock.unlock();
    (*job.task)(index);
    lock.lock();
    if (++job.finished == job.count) changed_.notify_all();
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return stopping_ || open_jobs_ != nullptr; });
      if (stopping_) return;
      run_next_task(*open_jobs_, lock);
    }
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Job* open_jobs_ = nullptr;  // a list, oldest first, of those with tasks that have not started
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace joinery
