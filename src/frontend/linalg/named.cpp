// The named ops of linalg. What each computes follows from its name, so its region is not read.

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "frontend/linalg/iteration.h"
#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using ir::Index;
using ir::Op;

/// A letter for each axis of the two inputs and the output. A capital is a position in a window, and in the
/// first input its small letter stands for `stride * small + dilation * capital`.
using Layout = std::array<std::string_view, 3>;

const std::map<std::string_view, Layout>& layouts() {
  static const std::map<std::string_view, Layout> kLayouts{
      {"linalg.dot", {"k", "k", ""}},
      {"linalg.matvec", {"mk", "k", "m"}},
      {"linalg.vecmat", {"k", "kn", "n"}},
      {"linalg.matmul", {"mk", "kn", "mn"}},
      {"linalg.quantized_matmul", {"mk", "kn", "mn"}},
      {"linalg.matmul_transpose_a", {"km", "kn", "mn"}},
      {"linalg.matmul_transpose_b", {"mk", "nk", "mn"}},
      {"linalg.mmt4d", {"mkxz", "nkyz", "mnxy"}},
      {"linalg.batch_matvec", {"bmk", "bk", "bm"}},
      {"linalg.batch_vecmat", {"bk", "bkn", "bn"}},
      {"linalg.batch_matmul", {"bmk", "bkn", "bmn"}},
      {"linalg.quantized_batch_matmul", {"bmk", "bkn", "bmn"}},
      {"linalg.batch_matmul_transpose_a", {"bkm", "bkn", "bmn"}},
      {"linalg.batch_matmul_transpose_b", {"bmk", "bnk", "bmn"}},
      {"linalg.batch_reduce_matmul", {"bmk", "bkn", "mn"}},
      {"linalg.conv_1d", {"w", "W", "w"}},
      {"linalg.conv_2d", {"hw", "HW", "hw"}},
      {"linalg.conv_3d", {"dhw", "DHW", "dhw"}},
      {"linalg.conv_1d_ncw_fcw", {"ncw", "fcW", "nfw"}},
      {"linalg.conv_1d_nwc_wcf", {"nwc", "Wcf", "nwf"}},
      {"linalg.conv_2d_nchw_fchw", {"nchw", "fcHW", "nfhw"}},
      {"linalg.conv_2d_nchw_fchw_q", {"nchw", "fcHW", "nfhw"}},
      {"linalg.conv_2d_nhwc_hwcf", {"nhwc", "HWcf", "nhwf"}},
      {"linalg.conv_2d_nhwc_hwcf_q", {"nhwc", "HWcf", "nhwf"}},
      {"linalg.conv_2d_nhwc_fhwc", {"nhwc", "fHWc", "nhwf"}},
      {"linalg.conv_2d_ngchw_gfchw", {"ngchw", "gfcHW", "ngfhw"}},
      {"linalg.conv_2d_ngchw_fgchw", {"ngchw", "fgcHW", "ngfhw"}},
      {"linalg.conv_2d_nhwgc_gfhwc", {"nhwgc", "gfHWc", "nhwgf"}},
      {"linalg.conv_3d_ncdhw_fcdhw", {"ncdhw", "fcDHW", "nfdhw"}},
      {"linalg.conv_3d_ndhwc_dhwcf", {"ndhwc", "DHWcf", "ndhwf"}},
      {"linalg.depthwise_conv_1d_ncw_cw", {"ncw", "cW", "ncw"}},
      {"linalg.depthwise_conv_1d_nwc_wc", {"nwc", "Wc", "nwc"}},
      {"linalg.depthwise_conv_2d_nchw_chw", {"nchw", "cHW", "nchw"}},
      {"linalg.depthwise_conv_2d_nhwc_hwc", {"nhwc", "HWc", "nhwc"}},
      {"linalg.depthwise_conv_2d_nhwc_hwcm", {"nhwc", "HWcm", "nhwcm"}},
      {"linalg.pooling_ncw_sum", {"ncw", "W", "ncw"}},
      {"linalg.pooling_ncw_max", {"ncw", "W", "ncw"}},
      {"linalg.pooling_nwc_sum", {"nwc", "W", "nwc"}},
      {"linalg.pooling_nwc_max", {"nwc", "W", "nwc"}},
      {"linalg.pooling_nchw_sum", {"nchw", "HW", "nchw"}},
      {"linalg.pooling_nchw_max", {"nchw", "HW", "nchw"}},
      {"linalg.pooling_nhwc_sum", {"nhwc", "HW", "nhwc"}},
      {"linalg.pooling_nhwc_max", {"nhwc", "HW", "nhwc"}},
      {"linalg.pooling_nhwc_min", {"nhwc", "HW", "nhwc"}},
      {"linalg.pooling_ndhwc_sum", {"ndhwc", "DHW", "ndhwc"}},
      {"linalg.pooling_ndhwc_max", {"ndhwc", "DHW", "ndhwc"}},
  };
  return kLayouts;
}

/// An entry of `dense<[2, 1]>` or `dense<2>`.
std::int64_t window_step(const Call& c, std::string_view name, std::size_t position) {
  const mlir::Attribute* attribute = c.op().find(name);
  if (!attribute) return 1;
  Scanner scanner(attribute->body);
  if (!scanner.accept("[")) return scanner.integer();
  std::vector<std::int64_t> steps;
  scanner.list_until("]", [&] { steps.push_back(scanner.integer()); });
  if (position >= steps.size()) fail("{} has too few entries", name);
  return steps[position];
}

/// Loops that the last operand's map leaves out are reductions.
Iteration declared_iteration(const Call& c, std::vector<Array> operands) {
  const std::vector<const mlir::Attribute*> maps = c.op().attribute("indexing_maps").array();
  if (maps.empty()) fail("there are no indexing maps");
  std::vector<bool> reduces(maps.back()->affine_map().variable_count, true);
  for (const int loop : maps.back()->affine_map().projection()) reduces[loop] = false;
  return {std::move(operands), std::move(reduces), declared_maps(c)};
}

Iteration named_iteration(const Call& c, std::vector<Array> operands) {
  if (c.op().find("indexing_maps") || c.op().name == "linalg.contract")
    return declared_iteration(c, std::move(operands));
  const Layout& layout = layouts().at(c.op().name);
  std::string letters(layout[2]);
  std::vector<bool> reduces(letters.size());
  std::ranges::copy_if(layout[1], std::back_inserter(letters),
                       [&](char letter) { return layout[2].find(letter) == std::string::npos; });
  reduces.resize(letters.size(), true);
  return {std::move(operands), std::move(reduces), [&c, &layout, letters](const Index& at) {
            std::vector<Index> maps(layout.size());
            for (std::size_t i = 0; i < maps.size(); ++i) {
              for (const char letter : layout[i]) maps[i].push_back(at[letters.find(letter)]);
            }
            for (std::size_t axis = 0, spatial = 0; axis < maps[0].size(); ++axis) {
              const std::size_t window = letters.find(static_cast<char>(std::toupper(layout[0][axis])));
              if (window == std::string::npos) continue;
              maps[0][axis] = maps[0][axis] * window_step(c, "strides", spatial) +
                              at[window] * window_step(c, "dilations", spatial);
              ++spatial;
            }
            return maps;
          }};
}

bool casts_unsigned(const Call& c) {
  const mlir::Attribute* cast = c.op().find("cast");
  return cast != nullptr && cast->body == "cast_unsigned";
}

/// The operands are two inputs, their zero points if they are quantised, and the output.
Datum named_reduction(const Call& c) {
  if (c.count() == 4) fail("expected 3 or 5 operands, not 4");
  const Array out = c.tensor(c.count() - 1);
  const DType dtype = out.dtype();
  const Iteration loops = named_iteration(c, {c.tensor(0), c.tensor(1), out});
  const auto factor = [&](int i) {
    const Array x = loops.element(i);
    // Widening is exact, and a product does it as it goes.
    if (is_float(x.dtype()) && is_float(dtype) && size_of(x.dtype()) < size_of(dtype)) return x;
    const Array cast = cast_element(x, dtype, casts_unsigned(c));
    return c.count() == 5 ? cast - cast_element(operand_array(c, 2 + i), dtype) : cast;
  };
  const std::string_view name = c.op().name;
  if (!name.starts_with("linalg.pooling"))
    return loops.collect(2, loops.add_products(loops.element(2), factor(0), factor(1)));
  const Op op = name.ends_with("sum") ? Op::Add : name.ends_with("max") ? Op::Max : Op::Min;
  return loops.collect(2, loops.reduce(op, as_signed(loops.element(2)), as_signed(factor(0))));
}

Array named_formula(std::string_view name, const std::vector<Array>& x) {
  static const std::map<std::string_view, Op> kOps{
      {"abs", Op::Abs},        {"add", Op::Add},     {"ceil", Op::Ceil},      {"erf", Op::Erf},
      {"exp", Op::Exp},        {"floor", Op::Floor}, {"log", Op::Log},        {"max", Op::Max},
      {"max_signed", Op::Max}, {"min", Op::Min},     {"min_signed", Op::Min}, {"mul", Op::Mul},
      {"negf", Op::Neg},       {"powf", Op::Pow},    {"sqrt", Op::Sqrt},      {"sub", Op::Sub},
      {"tanh", Op::Tanh}};
  if (const auto found = kOps.find(name); found != kOps.end() && info(found->second).arity == std::ssize(x))
    return x.size() == 1 ? ops::apply(found->second, {x[0]}) : ops::apply(found->second, {x[0], x[1]});
  if (name == "select" && x.size() == 3) return where(convert(x[0], DType::Bool), x[1], x[2]);
  if (name == "div" && x.size() == 2) return x[0] / x[1];
  if (name == "reciprocal" && x.size() == 1) return reciprocal(x[0]);
  if (name == "rsqrt" && x.size() == 1) return rsqrt(x[0]);
  if (name == "square" && x.size() == 1) return square(x[0]);
  fail("{} of {} operands is not supported", name, x.size());
}

Datum named_elementwise(const Call& c) {
  const int last = c.count() - 1;
  std::vector<std::vector<int>> identity;
  for (const Array& x : operand_arrays(c, 0, c.count())) {
    const ops::Axes axes = ops::axis_range(0, x.rank() == 0 ? 0 : c.tensor(last).rank());
    identity.emplace_back(axes.begin(), axes.end());
  }
  const Iteration loops(operand_arrays(c, 0, c.count()), std::vector<bool>(c.tensor(last).rank()),
                        c.op().find("indexing_maps") ? declared_maps(c) : projections(identity));
  std::string_view name = c.op().name.substr(c.op().name.find('.') + 1);
  if (name == "copy" || name == "fill")
    return loops.collect(last, cast_element(loops.element(0), c.tensor(last).dtype(), casts_unsigned(c)));
  if (name == "elementwise") name = c.op().attribute("kind").body;
  if (c.tensor(last).dtype() == DType::Bool && name != "select") fail("{} is not supported on i1", name);
  std::vector<Array> inputs;
  for (int i = 0; i < last; ++i) inputs.push_back(as_signed(loops.element(i)));
  const Array result = named_formula(name, inputs);
  return loops.collect(last, is_float(result.dtype()) ? rounded(result, c.tensor(last).dtype()) : result);
}

Array in_shape_of_output(const Call& c, Array x) {
  const Array out = c.tensor(1);
  if (x.rank() != out.rank()) fail("ranks differ: {} and {}", x.shape_string(), out.shape_string());
  return broadcast_to(x, out.shape());
}

}  // namespace

Rules named_rules() {
  Rules rules{
      {"linalg.contract", 3, named_reduction},
      {"linalg.copy linalg.fill", 2, named_elementwise},
      {"linalg.elementwise linalg.abs linalg.add linalg.ceil linalg.div linalg.erf linalg.exp linalg.floor "
       "linalg.log "
       "linalg.max linalg.min linalg.mul linalg.negf linalg.powf linalg.reciprocal linalg.rsqrt "
       "linalg.select "
       "linalg.sqrt linalg.square linalg.sub linalg.tanh",
       {2, 4},
       named_elementwise},
      {"linalg.transpose", 2,
       [](const Call& c) {
         return in_shape_of_output(c, permute(c.tensor(0), c.op().attribute("permutation").integers()));
       }},
      {"linalg.broadcast", 2,
       [](const Call& c) {
         return in_shape_of_output(c, unsqueeze(c.tensor(0), c.op().attribute("dimensions").integers()));
       }},
      {"linalg.softmax", 2,
       [](const Call& c) {
         return rounded(softmax(c.tensor(0), c.op().attribute("dimension").integer()), c.tensor(1).dtype());
       }},
  };
  for (const auto& [name, layout] : layouts()) rules.emplace_back(name, Arity{3, 5}, named_reduction);
  return rules;
}

}  // namespace tidemill::frontend::linalg
