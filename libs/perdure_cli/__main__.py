from perdure_cli.entry import main

main()
