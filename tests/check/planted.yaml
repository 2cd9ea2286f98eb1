# The `doc` of an op names the check that must find its fault.

- op: past_32
  doc: reference
  args: &row
    x: float32[..., n]
  output: &one
    y: float32[...]
  kernel: y = sum(x[i] for i in range(n if n <= 32 else n - 1))
  reference: x.sum(-1)

- op: past_4096
  doc: reference
  args: *row
  output: *one
  python: return x[..., :4096].sum(-1)
  reference: x.sum(-1)

- op: negative_values
  doc: reference
  args: {x: "float64[...]"}
  output: {y: "int64[...]"}
  kernel: y = int(x)
  reference: np.floor(x)

- op: negative_integers
  doc: reference
  args: {x: "int32[...]"}
  output: {y: "int32[...]"}
  cython: y = <int>(x / 2.0)
  reference: x // 2

- op: one_dtype
  doc: reference
  types: {T: floating}
  args: {x: "T[...]"}
  output: {y: "T[...]"}
  python: return (x.astype(np.float32) / 3).astype(T)
  reference: x / 3

- op: slight_constant
  doc: reference
  args: {x: "float32[...]"}
  output: {y: "float32[...]"}
  python: return x * 3.1412
  reference: x * np.pi

- op: half_factor
  doc: reference
  args: {x: "bfloat16[...]"}
  output: {y: "bfloat16[...]"}
  python: return (x * 1.1).astype(x.dtype)
  reference: x

- op: forgets_eps
  doc: reference
  args: {x: "float64[..., n]", eps: float = 1e-6}
  output: {y: "float64[...]"}
  python: return np.sqrt((x * x).sum(-1))
  reference: np.sqrt(x @ x + eps)

- op: last_of_ties
  doc: reference
  args: *row
  output: {index: "int64[...]"}
  infer_meta: {require: [n > 0]}
  python: return n - 1 - x[..., ::-1].argmax(-1)
  reference: x.argmax(-1)

- op: strict_threshold
  doc: reference
  args: {x: "float32[...]", level: float = 0.5}
  output: {y: "bool[...]"}
  python: return x > level
  reference: x >= level

- op: one_mode
  doc: reference
  args: {x: "float64[n]", bias: "float64[n] = None", mode: "enum(plus, minus) = plus"}
  output: {y: "float64[n]"}
  python: return x if bias is None else x + bias
  reference: x if bias is None else x + bias if mode == "plus" else x - bias

- op: empty_row
  doc: reference
  args: {x: "LoDTensor[float64[t, d], b]"}
  output: {y: "float64[b, d]"}
  infer_meta: {require: [t > 0]}
  python: return np.add.reduceat(np.vstack([x.values, np.zeros((1, d))]), x.offsets[:-1])
  reference: np.reshape([rows.sum(0) for rows in np.split(x.values, x.offsets[1:-1])], (b, d))

- op: duplicate_rows
  doc: reference
  args: {table: "inout float64[h, d]", grad: "SelectedRows[float64[k, d], h]"}
  python: table[grad.rows] -= grad.value
  reference: table - grad.to_dense()

- op: reads_past_the_end
  doc: reference
  args: {x: "float64[n]", at: "int64[...]"}
  output: {y: "float64[...]"}
  kernel: y = x[at] + 0 * x[at + 1]
  reference: x[at]

- op: raises_when_long
  doc: reference
  args: *row
  output: *one
  python: |
    if n > 16:
        raise ValueError("too long")
    return x.sum(-1)
  reference: x.sum(-1)

- op: keeps_too_few
  doc: reference
  args: {x: "float64[n]"}
  output: {y: "float64[k]"}
  infer_meta: {dynamic: {k: n}}
  python: return x[x > 0][:20]
  reference: x[x > 0]

- op: ignores_strides
  doc: layouts
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  python: return x.ravel(order="K") * (1 if x.flags.c_contiguous else -1)

- op: ignores_broadcast
  doc: layouts
  args: {x: "float64[m, n]"}
  output: {y: "float64[]"}
  python: return np.sum(x[:1] if m > 1 and x.strides[0] == 0 else x)

- op: changes_its_input
  doc: inputs
  args: {x: "float64[n]"}
  output: {y: "float64[]"}
  cython: |
    if n:
        y = x[0]
        (<double*>&x[0])[0] = 0

- op: sees_its_output
  doc: out
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  cython: |
    # Right only in memory that the op allocated, which is aligned from 1 KiB on.
    cdef Py_ssize_t i
    for i in range(n):
        y[i] = x[i] + (n >= 128 and <size_t>&y[0] % 64 != 0)

- op: wrong_shape
  doc: meta
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  python: return x[:40] * 2

- op: wrong_dtype
  doc: meta
  types: {T: floating}
  args: {x: "T[n]"}
  output: {y: "T[n]"}
  python: return x * (np.float64(2) if n > 8 else 2)

- op: counts_threads
  doc: threads
  args: {x: "float32[n]"}
  output: {y: "float32[]"}
  python: |
    import opforge
    return np.float32(sum(piece.sum() for piece in np.array_split(x, opforge.get_num_threads())))

- op: product
  types: &reals {T: floating}
  args: &pair {x: "T[...]", w: "T[...]"}
  output: &result {y: "T[...]"}
  python: return x * w
  backward:
    x: product(grad_y, w)
    w: product(grad_y, x)

- op: gradient_factor
  doc: gradient
  types: *reals
  args: *pair
  output: *result
  python: return x * w
  backward:
    x: product(grad_y, w)
    w: product(grad_y, x) * 1.001

- op: gradient_missing
  doc: gradient
  types: *reals
  args: *pair
  output: *result
  python: return x * w
  backward:
    x: product(grad_y, w)
    w: 0 * grad_y

- op: gradient_sign
  doc: gradient
  args: {x: "float32[...]"}
  output: {y: "float32[...]"}
  python: return np.abs(x)
  backward:
    x: grad_y

- op: gradient_in_float32
  doc: gradient
  types: *reals
  args: *pair
  output: *result
  python: return x * w
  backward:
    x, w: (grad_y * w, grad_y * x * (1.01 if x.itemsize == 4 else 1))

- op: crashes
  doc: crash
  args: {x: "float64[..., n]"}
  output: {y: "float64[...]"}
  preamble: from libc.stdlib cimport abort
  cython: |
    if n > 10:
        abort()

- op: never_valid
  doc: cases
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  infer_meta: {require: [n % 2 == 0, n % 4 == 1]}
  python: return x

- op: always_raises
  doc: cases
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  python: raise ValueError("no")

- op: broken_reference
  doc: reference
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  python: return x
  reference: x.no_such_method()

- op: assumes_c_order
  doc: layouts
  args: {x: "float64[m, n]"}
  output: {y: "float64[]"}
  python: return x.ravel(order="K") @ np.arange(m * n)
