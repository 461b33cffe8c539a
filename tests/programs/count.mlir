// A paged language model, as small as can be: a table gives the logits that follow each token.
module {
  util.global private @table = #flow.parameter.named<"table"> : tensor<8x8xf32>
  func.func private @logits(%tokens: !torch.vtensor<[2,?],si64>, %cache: !torch.tensor<[?,4],f32>) -> !torch.vtensor<[2,?,8],f32> {
    %kept = torch.copy.to_vtensor %cache : !torch.vtensor<[?,4],f32>
    %changed = torch.aten.neg %kept : !torch.vtensor<[?,4],f32> -> !torch.vtensor<[?,4],f32>
    torch.overwrite.tensor.contents %changed overwrites %cache : !torch.vtensor<[?,4],f32>, !torch.tensor<[?,4],f32>
    %table = util.global.load @table : tensor<8x8xf32>
    %0 = torch_c.from_builtin_tensor %table : tensor<8x8xf32> -> !torch.vtensor<[8,8],f32>
    %1 = torch.prim.ListConstruct %tokens : (!torch.vtensor<[2,?],si64>) -> !torch.list<vtensor>
    %2 = torch.aten.index.Tensor %0, %1 : !torch.vtensor<[8,8],f32>, !torch.list<vtensor> -> !torch.vtensor<[2,?,8],f32>
    return %2 : !torch.vtensor<[2,?,8],f32>
  }
  func.func @prefill_bs2(%tokens: !torch.vtensor<[2,?],si64>, %lengths: !torch.vtensor<[2],si64>, %pages: !torch.vtensor<[2,?],si64>, %cache: !torch.tensor<[?,4],f32>) -> !torch.vtensor<[2,?,8],f32> {
    %0 = func.call @logits(%tokens, %cache) : (!torch.vtensor<[2,?],si64>, !torch.tensor<[?,4],f32>) -> !torch.vtensor<[2,?,8],f32>
    return %0 : !torch.vtensor<[2,?,8],f32>
  }
  func.func @decode_bs2(%tokens: !torch.vtensor<[2,?],si64>, %lengths: !torch.vtensor<[2],si64>, %starts: !torch.vtensor<[2],si64>, %pages: !torch.vtensor<[2,?],si64>, %cache: !torch.tensor<[?,4],f32>) -> !torch.vtensor<[2,?,8],f32> {
    %0 = func.call @logits(%tokens, %cache) : (!torch.vtensor<[2,?],si64>, !torch.tensor<[?,4],f32>) -> !torch.vtensor<[2,?,8],f32>
    return %0 : !torch.vtensor<[2,?,8],f32>
  }
}
