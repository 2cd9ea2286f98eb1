- op: cosine_similarity
  doc: The cosine of the angle between two vectors, along the last axis.
  types: {T: floating}
  args:
    a: T[..., n]
    b: T[..., n]
    eps: float = 1e-8
  output:
    cosine: T[...]
  infer_meta:
    require: [eps >= 0]
  kernel: |
    dot = sum(a[i] * b[i] for i in range(n))
    a_squared = sum(a[i] * a[i] for i in range(n))
    b_squared = sum(b[i] * b[i] for i in range(n))
    cosine = dot / max(sqrt(a_squared) * sqrt(b_squared), eps)
  reference: |
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return np.vecdot(a, b) / np.maximum(lengths, eps)
