#pragma once

// The whole public interface: see docs/cpp.md.

#include "tidemill/audio.h"
#include "tidemill/check.h"
#include "tidemill/error.h"
#include "tidemill/function.h"
#include "tidemill/generator.h"
#include "tidemill/model.h"
#include "tidemill/options.h"
#include "tidemill/signature.h"
#include "tidemill/statistics.h"
#include "tidemill/tensor.h"
#include "tidemill/tensor_file.h"
#include "tidemill/version.h"
#include "tidemill/weights.h"
