#pragma once

#include "schedule/fuser.h"
#include "schedule/schedule.h"

namespace tidemill::schedule {

/// `last` is the stored end of the product's epilogue.
ProductStep product_step(const FusionContext& context, ir::Value product, ir::Value last,
                         ProductClass product_class);
AttentionStep attention_step(const FusionContext& context, ir::Value attention, ir::Value last,
                             ProductClass product_class);

}  // namespace tidemill::schedule
