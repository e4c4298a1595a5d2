from topowatchd.cli import main

main(prog_name="topowatch")
