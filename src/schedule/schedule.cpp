#include "schedule/schedule.h"

#include "schedule/buffers.h"
#include "schedule/loop_layout.h"
#include "schedule/placement.h"
#include "schedule/product_class.h"
#include "schedule/product_layout.h"

namespace tidemill::schedule {

std::vector<Kernel*> Step::kernels() {
  if (auto* loop = std::get_if<LoopStep>(&work)) return {&loop->kernel};
  if (auto* product = std::get_if<ProductStep>(&work))
    return {&product->a.kernel, &product->b.kernel, &product->epilogue};
  auto& attention = std::get<AttentionStep>(work);
  std::vector<Kernel*> all{&attention.q.kernel, &attention.k.kernel, &attention.v.kernel, &attention.scale,
                           &attention.epilogue};
  if (attention.mask) all.push_back(&*attention.mask);
  return all;
}

std::vector<const Kernel*> Step::kernels() const {
  const std::vector<Kernel*> all = const_cast<Step*>(this)->kernels();
  return {all.begin(), all.end()};
}

Schedule make_schedule(const ir::Graph& graph, Precision precision) {
  const GraphFacts facts(graph);
  const Epilogues epilogues(facts);
  const std::vector<bool> stored = place(facts, epilogues);
  const std::vector<ProductClass> classes = classify_products(facts, precision);
  const FusionContext context{facts, stored, precision};

  std::vector<Step> steps;
  for (const ir::Value node : facts.order) {
    if (!stored[node->id] || is_source(node)) continue;
    const ir::Value product = epilogues.product[node->id];
    const auto add = [&](auto work) { steps.push_back({std::move(work), node, product, node->id}); };
    if (product && product->kind == ir::Kind::Contract) {
      add(product_step(context, product, node, classes[product->id]));
    } else if (product) {
      add(attention_step(context, product, node, classes[product->id]));
    } else if (node->kind == ir::Kind::Scatter) {
      add(fill_step(context, node->operands[0], node));
      add(update_step(context, node));
    } else {
      add(fill_step(context, node, node));
    }
  }
  return assign_buffers(facts, std::move(steps));
}

}  // namespace tidemill::schedule
