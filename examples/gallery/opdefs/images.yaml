- op: diffuse
  doc: One explicit step of the heat equation on a plate with insulated edges.
  types: {T: floating}
  args:
    u: T[..., h, w]
    rate: float = 0.25
  output:
    later: T[..., h, w]
  infer_meta:
    require: [0 <= rate <= 0.25]
  kernel: |
    for i in range(h):
        for j in range(w):
            vertical = u[max(i - 1, 0), j] + u[min(i + 1, h - 1), j]
            horizontal = u[i, max(j - 1, 0)] + u[i, min(j + 1, w - 1)]
            later[i, j] = u[i, j] + rate * (vertical + horizontal - 4 * u[i, j])
  reference: |
    curvature = [scipy.ndimage.correlate1d(u, [1, -2, 1], k, mode="nearest") for k in (-2, -1)]
    return u + rate * sum(curvature)
  samples:
    rate: rng.uniform(0, 0.25)

- op: label_regions
  doc: |
    Number the regions of `mask` from 1, in the order of their first pixels, and count them.
    Pixels that share an edge are in one region. The background is 0.
  args:
    mask: bool[..., h, w]
  output:
    labels: int64[..., h, w]
    count: int64[...]
  kernel: {file: labelling.py, function: label_regions}
  reference: |
    labels, count = np.zeros(mask.shape, np.int64), np.zeros(mask.shape[:-2], np.int64)
    for image in np.ndindex(count.shape if mask.size else 0):
        labels[image], count[image] = scipy.ndimage.label(mask[image])
    return labels, count
  samples:
    # Near this density, regions wind and merge the most.
    mask: rng.random(shape) < 0.6

- function: find_root
  args: [parent, label]
  body: {file: labelling.py, function: find_root}
