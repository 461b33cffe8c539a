#pragma once

#include <nlohmann/json.hpp>

#include "terminal.h"

namespace tidemill::cli {

using Json = nlohmann::ordered_json;

/// A name that is not UTF-8 still gives valid JSON.
inline void report_json(const Json& json) {
  report("{}", json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

}  // namespace tidemill::cli
