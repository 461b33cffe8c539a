#pragma once

// The C++ interface: see docs/cpp.md. It leaves out dlpack.h, which needs DLPack's own header.

#include "tidemill/audio.h"
#include "tidemill/check.h"
#include "tidemill/debugger.h"
#include "tidemill/error.h"
#include "tidemill/function.h"
#include "tidemill/generator.h"
#include "tidemill/gpu.h"
#include "tidemill/image.h"
#include "tidemill/interrupt.h"
#include "tidemill/model.h"
#include "tidemill/options.h"
#include "tidemill/signature.h"
#include "tidemill/statistics.h"
#include "tidemill/tensor.h"
#include "tidemill/tensor_file.h"
#include "tidemill/version.h"
#include "tidemill/view.h"
#include "tidemill/weights.h"
