from optmlm.cli import run

run()
