#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/op.h"
#include "tensor/dtype.h"

namespace tidemill::ir {

struct Node;
/// Each node makes one tensor. Its graph owns it.
using Value = const Node*;

enum class Kind : std::uint8_t {
  /// Graph::inputs[slot].
  Input,
  /// Graph::weights[slot].
  Weight,
  /// Graph::literals[slot].
  Literal,
  /// `number` everywhere.
  Splat,
  /// map[0] at each position, as i64.
  Position,
  /// `op` over operands of the node's shape.
  Elementwise,
  /// operands[0] at the index `map`. Further operands are the Check nodes that the map looks up.
  /// If `padded`, an index outside the operand gives `number`; otherwise there is none.
  /// If `slot` is kCopied, it is worth storing.
  Reindex,
  /// The operands, joined along axis `slot`.
  Concat,
  /// The last `slot` axes of the operand, combined by `op` (Add, Mul, Min or Max) and dropped.
  Reduce,
  /// operands[0], with each element of operands[1] written to the index `map`, in row-major order.
  /// `op` (kOverwrite, Add, Mul, Min or Max) combines it with what is there. Further operands are as for
  /// Reindex.
  Scatter,
  /// operands[0] at the index `map`, followed by the integer operands[1], which has the node's shape. Any
  /// that
  /// is outside the last axis picks the last entry, so it needs no Check and is never stored.
  Table,
  /// The running combination by `op` along the last axis.
  Scan,
  /// The i64 positions that sort the last axis, or the first of them. Equal elements keep their order, and
  /// NaN is the greatest. `op` is Min to put the least first, or Max.
  Sort,
  /// a[..., m, k] times b[..., n, k] gives [..., m, n]. The operands are floats of any types.
  Contract,
  /// softmax(scale * q[..., m, d] . k[..., n, d] + mask[..., m, n]) . v[..., n, e] gives [..., m, e].
  /// The operands are q, k, v, scale (rank 0) and optionally mask, floats of any types.
  /// If `slot` is kReplacesScores, the mask is not added, but takes the place of each score where it is not
  /// NaN.
  /// A wholly masked row gives `number`; with no keys at all, it gives 0.
  Attention,
  /// Its i64 operand. The call fails unless every element is from 0 to map[0] - 1 or, with no map, is not 0.
  Check,
  /// Binds symbol `slot` to its i64 scalar operand. The call fails unless that is from the symbol's least
  /// value to map[0]. It is no one's operand.
  Measure,
  /// What a loop holds at the start of a trip.
  Carried,
  /// Runs the nodes of scope `slot` at most map[0] times, while its first Carry is true. Its operands are
  /// its carries, three by three. It makes no tensor.
  Loop,
  /// What its operand, a Loop, holds in carry `slot` at the end.
  Final,
};

constexpr int kCopied = 1;
constexpr int kReplacesScores = 1;

/// A scope is the body of a loop, named by the symbol of its counter. This is the one outside them all.
constexpr int kAtEntry = -1;
/// A call fails if a loop would go on past this.
constexpr std::int64_t kMostTrips = std::int64_t{1} << 24;

/// Where a node came from. `op` indexes Graph::source_ops.
struct Location {
  int line = 0;
  int op = 0;
};

struct Node {
  Kind kind;
  DType dtype;  ///< Never complex: a complex tensor has one more axis, of size 2.
  Shape shape;
  std::vector<Value> operands;
  Op op = Op::Cast;
  int slot = 0;
  Index map;
  /// A double for float types, already rounded to the type; otherwise an integer.
  std::variant<std::int64_t, double> number;
  bool padded = false;
  /// The outermost scope in which it can run. Only a Loop has operands from further in.
  int scope = kAtEntry;
  Location location;
  int id = 0;  ///< Operands have smaller ids.

  int rank() const { return static_cast<int>(shape.size()); }
  bool is(Op elementwise) const { return kind == Kind::Elementwise && op == elementwise; }
};
using Number = decltype(Node::number);

struct Symbol {
  std::string name;
  Range range;           ///< A call outside it is refused.
  std::int64_t typical;  ///< The default size, or else the smallest declared one.
  /// What binds it: the inputs' shapes, a Measure, or the start of a trip. A branch is a loop of at most one
  /// trip, out of which nothing is hoisted.
  enum class Origin : std::uint8_t { Input, Measured, Loop, Branch };
  Origin origin = Origin::Input;
  /// Where its Measure or Loop is.
  int scope = kAtEntry;
};

/// One of a loop's variables. `initial` and `next` have the sizes that `carried` has on the following trip.
struct Carry {
  Value initial;
  Value carried;
  Value next;
};

/// A tensor as the source knows it.
struct NamedValue {
  std::string name;
  Value value;
  Location location;
  bool is_complex = false;
  bool is_in_callee = false;
};

/// An argument or a result, as the caller sees it.
struct Port {
  std::string name;
  DType dtype;
  Shape shape;
  Value value;
};

/// A tensor that is stored outside the program's text.
struct Weight {
  std::string scope;
  std::string key;
  DType dtype;
  std::vector<std::int64_t> shape;
  Location location;
  /// For a Core ML blob: its file, and the offset of its record.
  std::string blob_file;
  std::uint64_t blob_offset = 0;
};

/// A fact about sizes that each call must satisfy: left == right, or left <= right.
struct Requirement {
  Expr left;
  Expr right;
  bool equal;
  std::string problem;  ///< As in "inner sizes differ".
  Location location;
  /// It is checked each time that this symbol is bound.
  int after = kAtEntry;
  /// Whether the sizes would mean nothing to the user.
  bool hides_sizes = false;
};

/// One function. The builders check their operands, throwing an Error that has no location yet, and return
/// an existing node where there is an equal one.
class Graph {
 public:
  explicit Graph(std::string source_file = "");
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  /// Sets the location of the nodes and requirements that follow.
  void locate(int line, std::string_view source_op);
  void locate(Location location) { location_ = location; }
  Location location() const { return location_; }
  /// As in "model.mlir:412: torch.aten.mm".
  std::string describe(Location location) const;
  /// A shape with this graph's symbol names.
  std::string str(std::span<const Expr> shape) const;

  Expr add_symbol(Symbol symbol);
  /// Fails now if the sizes can never fit; otherwise leaves what is not proved to each call.
  void require_equal(const Expr& a, const Expr& b, std::string_view problem);
  void require_le(const Expr& a, const Expr& b, std::string_view problem);

  /// A call that gets here fails unless every element is true.
  void require_true(Value x, std::string_view problem);

  /// Each dynamic size must be linear in one symbol, or follow from those that are.
  Value add_input(std::string name, DType dtype, Shape shape);
  Value add_weight(Weight weight);
  /// `complex` takes the value's last axis as the two parts.
  void add_result(std::string name, Value value, bool complex = false);
  /// Makes `value` the input's contents after the call.
  void overwrite(int input, Value value);

  Value literal(Tensor tensor);
  Value splat(DType dtype, Number number, Shape shape = {});
  Value position(const Expr& expr, Shape shape);
  Value elementwise(Op op, std::vector<Value> operands, DType dtype);
  Value cast(Value x, DType dtype) { return elementwise(Op::Cast, {x}, dtype); }
  /// `map` is written over axes_of(shape). The caller sees to it that it stays inside `x`.
  Value reindex(Value x, Shape shape, Index map);
  Value reindex_padded(Value x, Shape shape, Index map, Number fill);
  Value reshape(Value x, Shape shape);
  /// Swaps the last two axes.
  Value transposed(Value x);
  Value concat(std::vector<Value> pieces, int axis);
  /// Floats accumulate in f32 or f64, and integers in `dtype`. With nothing to combine, it gives the
  /// identity.
  Value reduce(Op op, Value x, int trailing_axes, DType dtype);
  /// `map` is written over axes_of(updates->shape). Without lookups, it must not repeat an index.
  Value scatter(Value base, Value updates, Index map, Op combine = kOverwrite);
  /// `map` is written over axes_of(codes->shape), has no lookups, and leaves out the table's last axis.
  Value table(Value entries, Index map, Value codes);
  /// `op` is Add, Mul, Min or Max. Floats accumulate in f64, and integers in `dtype`.
  Value scan(Op op, Value x, DType dtype);
  /// The first `count` positions of the order.
  Value argsort(Value x, const Expr& count, bool descending);
  Value contract(Value a, Value b, DType dtype);
  /// `mask` may be null.
  Value attention(Value q, Value k, Value v, Value scale, Value mask, DType dtype, double masked_row,
                  bool replaces_scores = false);

  /// For use in a map: the integer tensor `indices` at `index`. A call fails unless all of its elements are
  /// from 0 to limit - 1. With `from_end`, those from -limit to -1 count from the end.
  Expr lookup(Value indices, std::span<const Expr> index, const Expr& limit, bool from_end);
  /// The integer tensor `x`; a call fails if it holds a zero.
  Value checked_divisor(Value x);

  /// A new size, from an integer or bool tensor of one element. ops/control.h wraps this and what follows.
  Expr measure(Value scalar, std::int64_t least, const Expr& most);
  /// Opens a scope and returns its counter. Nodes that depend on nothing in it, and cannot fail, stay
  /// outside.
  Expr begin_loop(const Expr& limit);
  void begin_branch();
  Value carried(DType dtype, Shape shape);
  /// The first carry is a bool scalar.
  Value end_loop(std::span<const Carry> carries);
  void abandon_loop();
  Value final_value(Value loop, int carry, Shape shape);
  /// Lets `build` add nodes to the scope around the open one.
  void outside_loop(const std::function<void()>& build);

  int scope() const { return scope_; }
  /// The innermost scope that binds any of its symbols.
  int scope_of(const Expr& expr) const;
  /// The last of its symbols to be bound, or kAtEntry if the inputs bind them all.
  int last_bound(const Expr& expr) const;
  /// Whether any symbol is bound in mid-call.
  bool binds_late() const;

  /// Adds a node that is already well formed, such as a copy of another graph's.
  Value intern(Node node);

  const std::deque<Node>& nodes() const { return nodes_; }

  std::string source_file;
  std::vector<std::string> source_ops;
  std::vector<Symbol> symbols;
  std::vector<Requirement> requirements;
  std::vector<Port> inputs;
  std::vector<Port> results;
  struct Overwrite {
    int input;
    Value value;
  };
  std::vector<Overwrite> overwrites;
  std::vector<Weight> weights;
  std::vector<Tensor> literals;
  /// For debugging, and dropped by rebuild(): the source's values, and what its trace ops name.
  std::vector<NamedValue> names;
  std::vector<NamedValue> traces;

 private:
  void require(Requirement wanted);
  void require_same_shape(std::span<const Expr> a, std::span<const Expr> b, std::string_view problem);
  void add_lookup_operands(Node& node) const;
  int scope_for(const Node& node) const;
  int innermost_branch() const;
  void require_open(int scope) const;
  friend Graph rebuild(const Graph& old, const std::function<Value(Graph&, const Node&, Node)>& change,
                       std::span<const Value> also_live);

  std::deque<Node> nodes_;
  std::unordered_multimap<std::uint64_t, Value> interned_;
  Location location_;
  int scope_ = kAtEntry;
  /// Of the open loops.
  std::vector<Expr> limits_;
  std::set<int> ended_;
  std::vector<Value> measures_;
};

std::vector<Carry> carries_of(const Node& loop);

/// Whether the node is a Reindex that keeps every element at its row-major offset.
bool is_reshape(Value x);
/// The first value behind any reshapes.
Value strip_reshapes(Value x);

/// Which nodes the results, the overwrites and `also` depend on, by id.
std::vector<bool> live_nodes(const Graph& graph, std::span<const Value> also = {});
/// The same, operands first, for each scope.
std::map<int, std::vector<Value>> live_nodes_by_scope(const Graph& graph);

/// Copies the live nodes to a new graph, with the same symbols, ports and weights. `change` is given the
/// old node and its copy, whose operands and lookups are already the new graph's, and returns the
/// replacement: `graph.intern(copy)` to keep it.
Graph rebuild(const Graph& old, const std::function<Value(Graph& graph, const Node& node, Node copy)>& change,
              std::span<const Value> also_live = {});

}  // namespace tidemill::ir
