from proofkit._secrets.detect import Secret as Secret
