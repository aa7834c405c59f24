from protopoint.cli import main

main()
