from bmad_graph._cli.main import main

main()
