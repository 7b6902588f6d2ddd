"""The records that join driving to judging: journalled in scratch, sealed into the evidence folder, read back."""
