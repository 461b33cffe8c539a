// A small function with the signature of a FLUX sampling step. Its result depends on every input, and on their order.
!image = !torch.vtensor<[1,6,8],f32>
!ids = !torch.vtensor<[1,6,3],f32>
!text = !torch.vtensor<[1,2,3],f32>
!one = !torch.vtensor<[1],f32>
!number = !torch.vtensor<[],f32>
func.func @step(%img: !image, %img_ids: !ids, %txt: !text, %txt_ids: !text, %vec: !torch.vtensor<[1,8],f32>,
                %t: !one, %t_next: !one, %guidance: !one) -> !image {
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %mix = torch.vtensor.literal(dense<[[[9.0], [1.0], [0.25]]]> : tensor<1x3x1xf32>) : !torch.vtensor<[1,3,1],f32>
  %place = torch.aten.bmm %img_ids, %mix : !ids, !torch.vtensor<[1,3,1],f32> -> !torch.vtensor<[1,6,1],f32>
  %0 = torch.aten.sub.Tensor %txt, %txt_ids, %int1 : !text, !text, !torch.int -> !text
  %prompt = torch.aten.sum %0, %none : !text, !torch.none -> !number
  %1 = torch.aten.mul.Tensor %img, %t : !image, !one -> !image
  %2 = torch.aten.add.Tensor %1, %place, %int1 : !image, !torch.vtensor<[1,6,1],f32>, !torch.int -> !image
  %3 = torch.aten.add.Tensor %2, %vec, %int1 : !image, !torch.vtensor<[1,8],f32>, !torch.int -> !image
  %4 = torch.aten.mul.Tensor %3, %guidance : !image, !one -> !image
  %prediction = torch.aten.add.Tensor %4, %prompt, %int1 : !image, !number, !torch.int -> !image
  %dt = torch.aten.sub.Tensor %t_next, %t, %int1 : !one, !one, !torch.int -> !one
  %5 = torch.aten.mul.Tensor %dt, %prediction : !one, !image -> !image
  %6 = torch.aten.add.Tensor %img, %5, %int1 : !image, !image, !torch.int -> !image
  return %6 : !image
}
