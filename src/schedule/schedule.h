#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "schedule/nest.h"
#include "tidemill/options.h"

namespace tidemill::schedule {

/// Runs a kernel over all its rows and columns.
struct LoopStep {
  Kernel kernel;
  /// A scatter's rows or columns may meet at one place, and then must run in order.
  bool splits_rows = true;
  bool splits_columns = true;
  /// Whether it reads across its rows, and so should run in square blocks.
  bool transposes = false;
  /// If so, the f32 term that holds what it reads that way, if there is one that is better computed along the
  /// rows.
  std::optional<int> along_rows;
  /// Whether each column has a filter of its own for all the rows, and so a few should run at a time.
  bool filters_columns = false;
  /// Roughly the instructions for each point.
  Expr work = 1;
};

/// A matrix that a product packs, piece by piece, from a fused expression.
struct Operand {
  Kernel kernel;
  /// The nest's columns are the direction that is contiguous in memory. They are the summed axis, unless
  /// this is set.
  bool summed_rows = false;
  /// Whether even those columns are not contiguous, as for reordered filters.
  bool is_gathered = false;
  /// Whether it is the same in every call. If it differs along the batch, the batch's size is fixed.
  bool is_constant = false;

  bool operator==(const Operand&) const = default;
};

/// The cheapest arithmetic that the numerics contract allows a product.
enum class ProductClass : std::uint8_t { F32, BF16, ScaledInt16 };

constexpr int kFilterSide = 3;

/// The padded images whose 3 x 3 windows are a product's left operand. A window is summed pixel by pixel.
struct Image {
  /// Its batch is the lines of all the images, its rows are a line's pixels, and its columns the channels.
  Kernel kernel;
  /// Of a result, and so 2 less than an image's own.
  Expr height, width;
};

struct ProductStep {
  Expr batch, rows, columns, depth;
  Operand a, b;
  Kernel epilogue;
  ProductClass product_class;
  std::optional<Image> image;
};

struct AttentionStep {
  Expr batch, queries, keys, depth, width;
  Operand q, k, v;
  Kernel scale;
  std::optional<Kernel> mask;
  Kernel epilogue;
  ProductClass product_class;
  float masked_row;
  bool mask_replaces;
};

/// Scans or sorts each row of a buffer.
struct RowStep {
  bool sorts;
  ir::Op op;
  DType dtype;
  int input, output;
  Expr rows, length, kept;
};

/// What the runtime does itself, between kernels.
struct ControlStep {
  enum class Kind : std::uint8_t {
    Measure,
    Copy,
    PassOn,  ///< A copy to the next trip. Those of one loop stand together.
    Begin,   ///< Runs the steps up to its End for each trip. The input is the condition.
    End,
  };
  Kind kind;
  int input;
  /// The step at the loop's other end.
  int partner = 0;
};

struct Step {
  std::variant<LoopStep, ProductStep, AttentionStep, RowStep, ControlStep> work;
  /// The node that is stored, and the product in it, if there is one.
  ir::Value node;
  ir::Value product;
  int output;
  /// How much it writes there.
  Expr bytes;
  /// Whether the first result serves every later call.
  bool once = false;

  std::vector<Kernel*> kernels();
  std::vector<const Kernel*> kernels() const;
  /// Each place where it names a buffer.
  void for_each_buffer(const std::function<void(int&)>& visit);
  bool is(ControlStep::Kind kind) const;
};

struct Buffer {
  /// Input, Weight, Literal and Result buffers are the graph's, at `slot`. A Late buffer is a temporary whose
  /// size is not known at entry; it lies in block `slot`, which grows as it is written.
  enum class Kind : std::uint8_t { Unused, Input, Weight, Literal, Constant, Temporary, Late, Result };
  Kind kind = Kind::Unused;
  int slot = 0;
  Expr bytes;
  int first_step = 0;
  int last_step = 0;

  bool never_changes() const {
    return kind == Kind::Weight || kind == Kind::Literal || kind == Kind::Constant;
  }
};

/// A graph as a sequence of kernels over buffers. It is the same for every size and every device.
struct Schedule {
  std::vector<Step> steps;
  std::vector<Buffer> buffers;

  /// After the steps, in this order: results that are another buffer, then overwritten inputs.
  struct Copy {
    int from;
    int to;
    Expr bytes;
  };
  std::vector<Copy> copies;

  /// A call that is refused after step `saved_at` takes this step, which restores an input. The last goes
  /// first.
  struct Undo {
    std::size_t saved_at;
    Step step;
  };
  std::vector<Undo> undos;
  int late_blocks = 0;

  int add_buffer(Buffer::Kind kind, int slot, const Expr& bytes);
};

/// The schedule refers to the graph's nodes.
Schedule make_schedule(const ir::Graph& graph, Precision precision);

}  // namespace tidemill::schedule
