#pragma once

#include <stdexcept>

#include "tidemill/export.h"

namespace tidemill {

/// A problem with a model, its weights or its inputs. The message names the place, one problem to a line.
class TIDEMILL_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tidemill
