from colds.cli import main

main()
