from ghirbal.cli import main

main()
