// Two functions: one with weights and a variable size, and one that indexes and updates its argument.
module {
  util.global private @w = #stream.parameter.named<"model"::"w:qs"> : tensor<2x3xf32>
  util.global private @b = #stream.parameter.named<"model"::"b"> : tensor<2xf32>
  func.func @linear(%arg0: !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,2],f32> {
    %w = util.global.load @w : tensor<2x3xf32>
    %b = util.global.load @b : tensor<2xf32>
    %0 = torch_c.from_builtin_tensor %w : tensor<2x3xf32> -> !torch.vtensor<[2,3],f32>
    %1 = torch_c.from_builtin_tensor %b : tensor<2xf32> -> !torch.vtensor<[2],f32>
    %2 = torch.aten.linear %arg0, %0, %1 : !torch.vtensor<[?,3],f32>, !torch.vtensor<[2,3],f32>, !torch.vtensor<[2],f32> -> !torch.vtensor<[?,2],f32>
    return %2 : !torch.vtensor<[?,2],f32>
  }
  func.func @take(%arg0: !torch.tensor<[4],f32>, %arg1: !torch.vtensor<[2],si64>) -> !torch.vtensor<[2],f32> {
    %int0 = torch.constant.int 0
    %0 = torch.copy.to_vtensor %arg0 : !torch.vtensor<[4],f32>
    %1 = torch.aten.index_select %0, %int0, %arg1 : !torch.vtensor<[4],f32>, !torch.int, !torch.vtensor<[2],si64> -> !torch.vtensor<[2],f32>
    %2 = torch.aten.neg %0 : !torch.vtensor<[4],f32> -> !torch.vtensor<[4],f32>
    torch.overwrite.tensor.contents %2 overwrites %arg0 : !torch.vtensor<[4],f32>, !torch.tensor<[4],f32>
    return %1 : !torch.vtensor<[2],f32>
  }
}
