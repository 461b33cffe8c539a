#include "unlocked.h"

#include <unistd.h>

#include <atomic>

namespace tidemill::python {
namespace {

// These change only under the GIL. They are atomic so that threads can wait for them without it.
std::atomic<int> threads_inside = 0;
std::atomic<int> forks_pending = 0;
std::atomic<bool> is_exiting = false;

/// Above 1 where a callback uses tidemill again.
thread_local int depth = 0;

bool is_main_thread() { return gettid() == getpid(); }

void wait_until_at_most(const std::atomic<int>& count, int limit) {
  for (int seen = count; seen > limit; seen = count) {
    const nb::gil_scoped_release release;
    count.wait(seen);
  }
}

void wait_until_alone() { wait_until_at_most(threads_inside, depth > 0 ? 1 : 0); }

/// Python would kill a daemon thread when it next took the GIL, and C++ code does not survive that.
void end_thread_at_exit() {
  if (!is_exiting || is_main_thread()) return;
  const nb::gil_scoped_acquire acquire;
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

void check_interrupts() {
  end_thread_at_exit();
  // Only that thread runs signal handlers, so the others need not compete for the GIL.
  if (!is_main_thread()) return;
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

Unlocked::Presence::Presence() {
  if (depth == 0) {
    wait_until_at_most(forks_pending, 0);
    end_thread_at_exit();
    ++threads_inside;
  }
  ++depth;
}

Unlocked::Presence::~Presence() {
  if (--depth > 0) return;
  --threads_inside;
  threads_inside.notify_all();
}

Unlocked::Unlocked() : interrupt_(check_interrupts) {}

void bind_unlocked(nb::module_& module) {
  // A lock that another thread held during a fork would stay taken in the child for ever.
  module.def("before_fork", [] {
    ++forks_pending;
    wait_until_alone();
  });
  module.def("after_fork_in_parent", [] {
    --forks_pending;
    forks_pending.notify_all();
  });
  module.def("after_fork_in_child", [] { forks_pending = 0; });
  module.def("before_exit", [] {
    is_exiting = true;
    wait_until_alone();
  });
}

}  // namespace tidemill::python
