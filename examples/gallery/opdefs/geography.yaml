- op: haversine
  doc: |
    The great-circle distance between two places given in degrees. The default radius is the
    Earth's mean, in kilometres.
  types: {T: floating}
  args:
    lat1: T[...]
    lon1: T[...]
    lat2: T[...]
    lon2: T[...]
    radius: float = 6371.0088
  output:
    distance: T[...]
  infer_meta:
    require: [radius > 0]
  kernel: |
    degree = pi / 180
    north = sin((lat2 - lat1) * degree / 2)
    east = sin((lon2 - lon1) * degree / 2)
    half_chord = sqrt(north**2 + cos(lat1 * degree) * cos(lat2 * degree) * east**2)
    distance = 2 * radius * asin(min(half_chord, 1))
  reference: |
    def direction(lat, lon):
        lat, lon = np.broadcast_arrays(np.radians(lat), np.radians(lon))
        return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)

    p, q = direction(lat1, lon1), direction(lat2, lon2)
    return radius * np.arctan2(np.linalg.norm(np.cross(p, q), axis=-1), np.vecdot(p, q))
  samples:
    lat1: &latitudes rng.uniform(-90, 90, shape)
    lon1: &longitudes rng.uniform(-180, 180, shape)
    lat2: *latitudes
    lon2: *longitudes
