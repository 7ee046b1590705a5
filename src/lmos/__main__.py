from lmos.cli import main

main()
