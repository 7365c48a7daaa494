// Tells which way the stroke in an 8x8 picture runs: horizontal, vertical,
// falling or rising. Four line detectors slide over the picture, their positive
// responses are averaged, and a softmax turns the averages into probabilities.

#each = affine_map<(n, c) -> (n, c)>
#row = affine_map<(n, c) -> (n)>

func.func @main(%picture: tensor<1x1x8x8xf32>) -> tensor<1x4xf32> {
  %zero = arith.constant 0.0 : f32
  %positions = arith.constant 36.0 : f32
  %detectors = arith.constant dense<[
    [[[-2.0, -2.0, -2.0], [ 4.0,  4.0,  4.0], [-2.0, -2.0, -2.0]]],
    [[[-2.0,  4.0, -2.0], [-2.0,  4.0, -2.0], [-2.0,  4.0, -2.0]]],
    [[[ 4.0, -2.0, -2.0], [-2.0,  4.0, -2.0], [-2.0, -2.0,  4.0]]],
    [[[-2.0, -2.0,  4.0], [-2.0,  4.0, -2.0], [ 4.0, -2.0, -2.0]]]
  ]> : tensor<4x1x3x3xf32>

  %empty_maps = tensor.empty() : tensor<1x4x6x6xf32>
  %zero_maps = linalg.fill ins(%zero : f32)
      outs(%empty_maps : tensor<1x4x6x6xf32>) -> tensor<1x4x6x6xf32>
  %responses = linalg.conv_2d_nchw_fchw
      ins(%picture, %detectors : tensor<1x1x8x8xf32>, tensor<4x1x3x3xf32>)
      outs(%zero_maps : tensor<1x4x6x6xf32>) -> tensor<1x4x6x6xf32>

  %empty_scores = tensor.empty() : tensor<1x4xf32>
  %zero_scores = linalg.fill ins(%zero : f32)
      outs(%empty_scores : tensor<1x4xf32>) -> tensor<1x4xf32>
  %sums = linalg.generic {
      indexing_maps = [affine_map<(n, c, y, x) -> (n, c, y, x)>,
                       affine_map<(n, c, y, x) -> (n, c)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%responses : tensor<1x4x6x6xf32>) outs(%zero_scores : tensor<1x4xf32>) {
  ^bb0(%response: f32, %sum: f32):
    %positive = arith.maximumf %response, %zero : f32
    %next = arith.addf %sum, %positive : f32
    linalg.yield %next : f32
  } -> tensor<1x4xf32>

  // An average is at most 12, so its exponential cannot overflow.
  %scores = linalg.generic {
      indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<1x4xf32>) outs(%empty_scores : tensor<1x4xf32>) {
  ^bb0(%sum: f32, %unused: f32):
    %average = arith.divf %sum, %positions : f32
    %score = math.exp %average : f32
    linalg.yield %score : f32
  } -> tensor<1x4xf32>

  %empty_total = tensor.empty() : tensor<1xf32>
  %zero_total = linalg.fill ins(%zero : f32)
      outs(%empty_total : tensor<1xf32>) -> tensor<1xf32>
  %totals = linalg.generic {
      indexing_maps = [#each, #row], iterator_types = ["parallel", "reduction"]}
      ins(%scores : tensor<1x4xf32>) outs(%zero_total : tensor<1xf32>) {
  ^bb0(%score: f32, %total: f32):
    %next = arith.addf %total, %score : f32
    linalg.yield %next : f32
  } -> tensor<1xf32>

  %probabilities = linalg.generic {
      indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%scores, %totals : tensor<1x4xf32>, tensor<1xf32>)
      outs(%empty_scores : tensor<1x4xf32>) {
  ^bb0(%score: f32, %total: f32, %unused: f32):
    %probability = arith.divf %score, %total : f32
    linalg.yield %probability : f32
  } -> tensor<1x4xf32>
  return %probabilities : tensor<1x4xf32>
}
