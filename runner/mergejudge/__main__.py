from mergejudge.cli.app import main

main()
