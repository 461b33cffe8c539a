module @module {
  util.global private @__auto.layers.1.weight = #flow.parameter.named<"model"::"layers.1.weight"> : tensor<96x64xf32>
  util.global private @__auto.layers.1.bias = #flow.parameter.named<"model"::"layers.1.bias"> : tensor<96xf32>
  util.global private @__auto.layers.2.weight = #flow.parameter.named<"model"::"layers.2.weight"> : tensor<96xf32>
  util.global private @__auto.layers.2.bias = #flow.parameter.named<"model"::"layers.2.bias"> : tensor<96xf32>
  util.global private @__auto.layers.5.weight = #flow.parameter.named<"model"::"layers.5.weight"> : tensor<10x96xf32>
  util.global private @__auto.layers.5.bias = #flow.parameter.named<"model"::"layers.5.bias"> : tensor<10xf32>
  func.func @main(%arg0: !torch.vtensor<[?,8,8],f32>) -> !torch.vtensor<[?,10],f32> attributes {torch.assume_strict_symbolic_shapes} {
    %int0 = torch.constant.int 0
    %0 = torch.aten.size.int %arg0, %int0 : !torch.vtensor<[?,8,8],f32>, !torch.int -> !torch.int
    %int16 = torch.constant.int 16
    %1 = torch.aten.div.Scalar %arg0, %int16 : !torch.vtensor<[?,8,8],f32>, !torch.int -> !torch.vtensor<[?,8,8],f32>
    %int64 = torch.constant.int 64
    %2 = torch.prim.ListConstruct %0, %int64 : (!torch.int, !torch.int) -> !torch.list<int>
    %3 = torch.aten.view %1, %2 : !torch.vtensor<[?,8,8],f32>, !torch.list<int> -> !torch.vtensor<[?,64],f32>
    %__auto.layers.1.weight = util.global.load @__auto.layers.1.weight : tensor<96x64xf32>
    %4 = torch_c.from_builtin_tensor %__auto.layers.1.weight : tensor<96x64xf32> -> !torch.vtensor<[96,64],f32>
    %__auto.layers.1.bias = util.global.load @__auto.layers.1.bias : tensor<96xf32>
    %5 = torch_c.from_builtin_tensor %__auto.layers.1.bias : tensor<96xf32> -> !torch.vtensor<[96],f32>
    %6 = torch.aten.linear %3, %4, %5 : !torch.vtensor<[?,64],f32>, !torch.vtensor<[96,64],f32>, !torch.vtensor<[96],f32> -> !torch.vtensor<[?,96],f32>
    %int96 = torch.constant.int 96
    %7 = torch.prim.ListConstruct %int96 : (!torch.int) -> !torch.list<int>
    %__auto.layers.2.weight = util.global.load @__auto.layers.2.weight : tensor<96xf32>
    %8 = torch_c.from_builtin_tensor %__auto.layers.2.weight : tensor<96xf32> -> !torch.vtensor<[96],f32>
    %__auto.layers.2.bias = util.global.load @__auto.layers.2.bias : tensor<96xf32>
    %9 = torch_c.from_builtin_tensor %__auto.layers.2.bias : tensor<96xf32> -> !torch.vtensor<[96],f32>
    %float1.000000e-05 = torch.constant.float 1.000000e-05
    %false = torch.constant.bool false
    %10 = torch.aten.layer_norm %6, %7, %8, %9, %float1.000000e-05, %false : !torch.vtensor<[?,96],f32>, !torch.list<int>, !torch.vtensor<[96],f32>, !torch.vtensor<[96],f32>, !torch.float, !torch.bool -> !torch.vtensor<[?,96],f32>
    %str = torch.constant.str "none"
    %11 = torch.aten.gelu %10, %str : !torch.vtensor<[?,96],f32>, !torch.str -> !torch.vtensor<[?,96],f32>
    %__auto.layers.5.weight = util.global.load @__auto.layers.5.weight : tensor<10x96xf32>
    %12 = torch_c.from_builtin_tensor %__auto.layers.5.weight : tensor<10x96xf32> -> !torch.vtensor<[10,96],f32>
    %__auto.layers.5.bias = util.global.load @__auto.layers.5.bias : tensor<10xf32>
    %13 = torch_c.from_builtin_tensor %__auto.layers.5.bias : tensor<10xf32> -> !torch.vtensor<[10],f32>
    %14 = torch.aten.linear %11, %12, %13 : !torch.vtensor<[?,96],f32>, !torch.vtensor<[10,96],f32>, !torch.vtensor<[10],f32> -> !torch.vtensor<[?,10],f32>
    %int1 = torch.constant.int 1
    %none = torch.constant.none
    %15 = torch.aten.softmax.int %14, %int1, %none : !torch.vtensor<[?,10],f32>, !torch.int, !torch.none -> !torch.vtensor<[?,10],f32>
    return %15 : !torch.vtensor<[?,10],f32>
  }
}
