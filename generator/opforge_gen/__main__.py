from opforge_gen.cli import run

run()
