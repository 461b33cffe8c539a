// Squares x, n times over. On odd trips, it also takes a logarithm, three times over.
func.func @main(%x: tensor<3xf32>, %n: index) -> (tensor<3xf32>, tensor<3xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %last:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x) -> (tensor<3xf32>, tensor<3xf32>) {
    %square = arith.mulf %a, %a : tensor<3xf32>
    flow.tensor.trace "squared" = [%square : tensor<3xf32>]
    %parity = arith.remsi %i, %c2 : index
    %is_odd = arith.cmpi eq, %parity, %c1 : index
    %chosen = scf.if %is_odd -> (tensor<3xf32>) {
      %inner = scf.for %j = %c0 to %c3 step %c1 iter_args(%c = %square) -> (tensor<3xf32>) {
        %log = math.log %c : tensor<3xf32>
        scf.yield %log : tensor<3xf32>
      }
      scf.yield %inner : tensor<3xf32>
    } else {
      %negated = arith.negf %b : tensor<3xf32>
      scf.yield %negated : tensor<3xf32>
    }
    scf.yield %square, %chosen : tensor<3xf32>, tensor<3xf32>
  }
  return %last#0, %last#1 : tensor<3xf32>, tensor<3xf32>
}
