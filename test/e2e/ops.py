"""MLIR text for the ops that many tests use."""

from programs import tensor, type_of

MATRIX = "affine_map<(i, j) -> (i, j)>"


def resource(name, array):
    return f"arith.constant dense_resource<{name}> : {type_of(array)}"


def resources(**arrays):
    blobs = ", ".join(f'{name}: "0x08000000{a.tobytes().hex()}"' for name, a in arrays.items())
    return f"{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}"


def transposed(name, source, array):
    result = type_of(array.T)
    return f"""
      %{name}_empty = tensor.empty() : {result}
      %{name} = linalg.transpose ins(%{source} : {type_of(array)}) outs(%{name}_empty : {result})
          permutation = [1, 0]"""


def product(name, left, right, rows, inner, columns, element="f32"):
    result = tensor([rows, columns], element)
    operands = f"{tensor([rows, inner], element)}, {tensor([inner, columns], element)}"
    return f"""
      %{name}_zeros = arith.constant dense<0.0> : {result}
      %{name} = linalg.matmul ins(%{left}, %{right} : {operands})
          outs(%{name}_zeros : {result}) -> {result}"""


def gather(name, ids_name, ids, table_name, table):
    result = tensor([len(ids), table.shape[1]])
    index = f"i{8 * ids.itemsize}"
    return f"""
      %{name}_empty = tensor.empty() : {result}
      %{name} = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i)>, {MATRIX}],
                                 iterator_types = ["parallel", "parallel"]}}
          ins(%{ids_name} : {type_of(ids)}) outs(%{name}_empty : {result}) {{
      ^bb0(%id: {index}, %out: f32):
        %row = arith.index_cast %id : {index} to index
        %column = linalg.index 1 : index
        %element = tensor.extract %{table_name}[%row, %column] : {type_of(table)}
        linalg.yield %element : f32
      }} -> {result}"""
