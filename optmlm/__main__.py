from optmlm.cli import app

app(prog_name="optmlm")
