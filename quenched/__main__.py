from quenched.cli import main

main()
