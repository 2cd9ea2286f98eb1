"""One rank of the job in conftest.py."""

import functools
import importlib.util
import sys
import traceback
from multiprocessing.connection import Client

from opforge import dist


@functools.cache
def load(path, name):
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def serve(world, link):
    link.send(world.rank)
    while True:
        try:
            path, module, function, ranks = link.recv()
        except EOFError:
            return
        group = world.split(0 if world.rank < ranks else None)
        try:
            main, args = getattr(load(path, module), function), link.recv()
            link.send((main(group, *args) if group else None, None))
        except BaseException as error:
            report = f"on rank {world.rank}:\n{traceback.format_exc()}"
            if isinstance(error, Exception):
                error.add_note(report)
            link.send((None, error if isinstance(error, Exception) else AssertionError(report)))


serve(dist.world(), Client(sys.argv[1]))
