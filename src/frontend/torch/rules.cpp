#include "frontend/torch/rules.h"

namespace tidemill::frontend::torch {

std::span<const Family> families() {
  static constexpr Family kFamilies[] = {
      {"Arithmetic, comparisons and logic", elementwise_rules},
      {"Activations", activation_rules},
      {"Special functions", special_rules},
      {"Creation and conversion", creation_rules},
      {"Random numbers and dropout", random_rules},
      {"Views", view_rules, OnComplex::RunsPerPart},
      {"Joining and splitting", join_rules, OnComplex::RunsPerPart},
      {"Gathering and scattering", gather_rules, OnComplex::IndexesPerPart},
      {"Other indexing", indexing_rules},
      {"Embeddings", embedding_rules},
      {"Reductions and scans", reduction_rules},
      {"Vector norms and distances", distance_rules},
      {"Sorting and searching", sorting_rules},
      {"Normalisation", norm_rules},
      {"Products", product_rules},
      {"Linear systems and determinants", linear_system_rules},
      {"Orthogonal factors, spectra and functions of matrices", spectrum_rules},
      {"Convolutions", convolution_rules},
      {"Pooling", pooling_rules},
      {"Padding, resizing and sampling", image_rules},
      {"Attention", attention_rules},
      {"Recurrent layers", recurrent_rules},
      {"Losses", loss_rules},
      {"Fourier transforms", fourier_rules},
      {"Quantisation", quantization_rules},
      {"Complex numbers", complex_rules},
      {"Ops that also take complex numbers", complex_overrides, OnComplex::Overrides},
      {"Numbers, lists and sizes", scalar_rules},
      {"Control flow and assertions", control_rules},
      {"Mutable tensors and type casts", variable_rules},
  };
  return kFamilies;
}

void add_rules(RuleTable& table) {
  for (const Family& family : families()) table.add(family.rules(), family.on_complex);
}

}  // namespace tidemill::frontend::torch
