- op: send
  doc: Send `x` under `name`. It may be any value that `opforge.dumps` takes.
  args:
    x: Any
    channel: Channel
    name: str
    timeout: float = None
  python: |
    channel.send(name, x, timeout=timeout)
  samples:
    x: &value rng.random(rng.integers(0, 99))
    name: &name '"x"'
    timeout: &patient 60
    channel: &drained |
      import contextlib, threading, opforge.channels
      near, far = opforge.channels.pair()
      def drain():
          with contextlib.suppress(ConnectionError):
              while True:
                  far.recv("x")
      threading.Thread(target=drain, daemon=True).start()
      return near

- op: recv
  doc: The next value sent under `name`. A file arrives as `bytes`.
  args: &receives
    channel: Channel
    name: str
    timeout: float = None
  output:
    out: Any
  python: channel.recv(name, timeout=timeout)
  reference: np.arange(3)
  samples: &from_a_peer
    name: *name
    timeout: *patient
    channel: &stocked |
      import opforge.channels
      near, far = opforge.channels.pair()
      with far:
          for _ in range(50):
              far.send("x", np.arange(3))
              far.send("file", b"hello")
      return near

- op: slice_send
  doc: Send `x` under `name`, in slices of at most `slice_size` bytes.
  args:
    x: Any
    channel: Channel
    name: str
    slice_size: int = 1048576
    timeout: float = None
  infer_meta: &slices_hold_something
    require: [slice_size >= 1]
  python: |
    channel.send(name, x, slice_size=slice_size, timeout=timeout)
  samples: {x: *value, name: *name, timeout: *patient, channel: *drained}

- op: slice_recv
  doc: The next value sent under `name`, whatever the size of its slices. It is the same as `recv`.
  args: *receives
  output:
    out: Any
  python: recv(channel, name, timeout)
  reference: np.arange(3)
  samples: *from_a_peer

- op: file_slice_send
  doc: Send the file at `path` under `name`, and return once the peer has it.
  args:
    path: Any
    channel: Channel
    name: str
    slice_size: int = 1048576
    timeout: float = None
  infer_meta: *slices_hold_something
  python: |
    channel.send_file(name, path, slice_size=slice_size, timeout=timeout)
  samples:
    path: np.version.__file__
    name: *name
    timeout: *patient
    channel: *drained

- op: file_slice_recv
  doc: Store the next file or `bytes` sent under `name` as `directory/name`, and return that path.
  args:
    channel: Channel
    name: str
    directory: Any
    timeout: float = None
  output:
    path: Any
  python: channel.recv_file(name, directory, timeout=timeout)
  samples:
    name: '"file"'
    timeout: *patient
    channel: *stocked
    directory: |
      import multiprocessing.util, shutil, tempfile
      folder = tempfile.mkdtemp()
      multiprocessing.util.Finalize(channel, shutil.rmtree, [folder], exitpriority=0)
      return folder
