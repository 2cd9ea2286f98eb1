- op: csr_matvec
  doc: The product of a matrix in compressed sparse rows, as SciPy stores it, with the vector `x`.
  types: {T: floating, I: integer}
  args:
    data: T[stored]
    indices: I[stored]
    indptr: I[rows + 1]
    x: T[..., columns]
  output:
    y: T[..., rows]
  kernel: |
    for i in range(rows):
        y[i] = sum(data[k] * x[indices[k]] for k in range(indptr[i], indptr[i + 1]))
  reference: |
    matrix = scipy.sparse.csr_array((data, indices, indptr), shape=(rows, columns))
    return x @ matrix.toarray().T
  samples:
    indices: rng.integers(0, columns, shape)
    indptr: np.append(0, np.sort(rng.integers(0, stored + 1, rows)))
