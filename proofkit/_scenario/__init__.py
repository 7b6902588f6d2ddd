"""What users declare: proofs, faults, effects and turns, as frozen records validated when they are made."""
