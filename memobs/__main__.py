from memobs.cli import main

main()
