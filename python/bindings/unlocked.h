#pragma once

#include "bindings.h"
#include "tidemill/interrupt.h"

namespace tidemill::python {

/// Surrounds all work that may be long or may wait for a function. It releases the GIL, lets Ctrl-C end the
/// work, and makes a fork or an exit in another thread wait for it. It also serves as an nb::call_guard.
class Unlocked {
 public:
  Unlocked();

 private:
  struct Presence {
    Presence();
    Presence(const Presence&) = delete;
    Presence& operator=(const Presence&) = delete;
    ~Presence();
  };

  Presence presence_;
  nb::gil_scoped_release release_;
  InterruptCheck interrupt_;
};

}  // namespace tidemill::python
