from proofkit._cli.options import seconds as seconds
