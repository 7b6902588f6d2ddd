from proofkit._cli import main

main()
