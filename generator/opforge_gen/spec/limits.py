"""How large a definition may be."""

# These three are the runtime's, in `abi.pxd`.
MAX_OPERANDS = 32
MAX_SLOTS = 64
MAX_CORE_DIMS = 8

MAX_VARIANTS = 256
MAX_NAME_LENGTH = 100  # an op's name becomes part of file names
MAX_FILE_BYTES = 16 << 20
MAX_KEYS = 256  # of one YAML mapping
MAX_YAML_DEPTH = 20
MAX_ALIASED_CHARACTERS = 4_000_000  # that the aliases of one file stand for
MAX_PYTHON_DEPTH = 150  # later stages walk the trees recursively

INT64 = range(-(2**63), 2**63)
