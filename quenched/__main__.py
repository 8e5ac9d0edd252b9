from quenched.cli import program

program()
