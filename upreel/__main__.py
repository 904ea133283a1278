from upreel.cli import app

app(prog_name="upreel")
