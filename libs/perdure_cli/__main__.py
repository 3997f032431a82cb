from perdure_cli.app import main

main()
