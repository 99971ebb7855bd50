from labrc.cli.app import main

main()
