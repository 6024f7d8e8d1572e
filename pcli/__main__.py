from pcli.cli.main import main

main()
