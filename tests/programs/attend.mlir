// Masked attention in f16, written out op by op, with a mask of each usual kind.
module {
  func.func @main(%arg0: !torch.vtensor<[?,4],f16>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?,4],f16> {
    %int0 = torch.constant.int 0
    %int1 = torch.constant.int 1
    %f16 = torch.constant.int 5
    %none = torch.constant.none
    %lowest = torch.constant.float -3.4028234663852886E+38
    %minus_infinity = torch.constant.float 0xFFF0000000000000
    %keys = torch.aten.transpose.int %arg0, %int0, %int1 : !torch.vtensor<[?,4],f16>, !torch.int, !torch.int -> !torch.vtensor<[4,?],f16>
    %scores = torch.aten.mm %arg0, %keys : !torch.vtensor<[?,4],f16>, !torch.vtensor<[4,?],f16> -> !torch.vtensor<[?,?],f16>
    %traced = torch_c.to_builtin_tensor %scores : !torch.vtensor<[?,?],f16> -> tensor<?x?xf16>
    %c0 = arith.constant 0 : index
    %n = tensor.dim %traced, %c0 : tensor<?x?xf16>
    flow.tensor.trace "logits" = [%traced : tensor<?x?xf16>{%n, %n}]
    %wide_mask = torch.aten.mul.Scalar %arg1, %lowest : !torch.vtensor<[?],f32>, !torch.float -> !torch.vtensor<[?],f32>
    %mask = torch.prims.convert_element_type %wide_mask, %f16 : !torch.vtensor<[?],f32>, !torch.int -> !torch.vtensor<[?],f16>
    %masked = torch.aten.add.Tensor %scores, %mask, %int1 : !torch.vtensor<[?,?],f16>, !torch.vtensor<[?],f16>, !torch.int -> !torch.vtensor<[?,?],f16>
    %opposed = torch.aten.lt.Scalar %scores, %int0 : !torch.vtensor<[?,?],f16>, !torch.int -> !torch.vtensor<[?,?],i1>
    %filled = torch.aten.masked_fill.Scalar %masked, %opposed, %minus_infinity : !torch.vtensor<[?,?],f16>, !torch.vtensor<[?,?],i1>, !torch.float -> !torch.vtensor<[?,?],f16>
    %shares = torch.aten.softmax.int %filled, %int1, %none : !torch.vtensor<[?,?],f16>, !torch.int, !torch.none -> !torch.vtensor<[?,?],f16>
    %mixed = torch.aten.mm %shares, %arg0 : !torch.vtensor<[?,?],f16>, !torch.vtensor<[?,4],f16> -> !torch.vtensor<[?,4],f16>
    %unused = torch.aten.neg %mixed : !torch.vtensor<[?,4],f16> -> !torch.vtensor<[?,4],f16>
    %gate = torch.aten.sigmoid %mixed : !torch.vtensor<[?,4],f16> -> !torch.vtensor<[?,4],f16>
    return %gate : !torch.vtensor<[?,4],f16>
  }
}
